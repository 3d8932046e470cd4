import { expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { signedIn } from "./visitor.ts";

const waybill = sharedWaybill();

/** The number in the figure's link, and the number of rows that the link opens, on both pages that show the figure. */
async function followed(scene, status) {
  const user = await signedIn(waybill, scene, "viewer");
  return Array.fromAsync(["/", `/destinations/${scene.destination.id}`], async (path) => {
    const [link] = (await user.get(path)).all(`#totals a[href*='status=${status}']`);
    return [link.textContent, (await user.get(link.getAttribute("href"))).all("tbody tr").length];
  });
}

test("Backlog opens what waits and what is in flight", async () => {
  await using scene = await openScene(waybill, { status: 400 });
  const retried = await scene.fail(1);
  const answer = Promise.withResolvers();
  scene.receiver.respondWith(() => answer.promise);
  await scene.recover("retry", retried);
  await scene.settled({ status: "delivering" });
  await scene.pause();
  await scene.publishMany(2);

  expect(await followed(scene, "backlog")).toEqual(Array(2).fill(["3", 3]));
  answer.resolve(200);
});

test("Delivered never links a number to a list of another length", async () => {
  await using scene = await openScene(waybill, { status: 200 });
  await scene.publishMany(2);
  const [replayed] = await scene.settled({ status: "delivered" }, 2);
  expect(await followed(scene, "delivered")).toEqual(Array(2).fill(["2", 2]));

  await scene.recover("replay", [replayed]);
  await scene.settled({ status: "delivered", min_attempts: 2 });
  expect(await followed(scene, "delivered")).toEqual(Array(2).fill(["2 accepted in this period", 2]));
});

test("a failed replay is no dead letter, since its event arrived", async () => {
  await using scene = await openScene(waybill, { status: 200 });
  await scene.publish();
  const arrived = await scene.settled({ status: "delivered" });
  scene.receiver.respondWith(() => 400);
  await scene.recover("replay", arrived);
  await scene.publish();
  const failed = await scene.settled({ status: "failed" }, 2);

  expect(await scene.health()).toMatchObject({ dead_letters: 1, unrecoverable: 0, causes: [{ count: 1 }] });
  expect(await scene.settled({ failure: "dead_letter" })).toEqual(failed.filter((id) => id !== arrived[0]));
  const user = await signedIn(waybill, scene, "admin");
  const [sweep] = (await user.get("/")).all("#attention a[href^='/deliveries/sweep']");
  expect((await user.get(sweep.getAttribute("href"))).text("h1")).toBe("Sweep 1 failure?");
});

test("a trace promises no time for the next attempt while its destination is stopped", async () => {
  await using scene = await openScene(waybill);
  await scene.pause();
  await scene.publish();
  const [id] = await scene.settled({ status: "pending" });
  const trace = await (await signedIn(waybill, scene, "viewer")).get(`/deliveries/${id}`);
  expect(trace.text()).toMatch(/Next attempt ?Waits: Destination paused/);
});
