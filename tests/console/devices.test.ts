import { expect, test } from "bun:test";
import { accountsJob } from "../../src/accounts/upkeep.ts";
import { sharedWaybill } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { signedIn } from "./visitor.ts";

const waybill = sharedWaybill();

async function owner() {
  const workspace = await waybill.createWorkspace();
  return { workspace, user: await signedIn(waybill, workspace) };
}

test("a reading shows its slot, its floats as they were sent, and its flags as words", async () => {
  const { workspace, user } = await owner();
  const bits = ["running", "idle", "fault"].map((name, bit) => ({ name, bit }));
  const slots = [
    {
      encoding: "legacy-le-v1",
      fields: [
        { name: "level", type: "float32" },
        { name: "status", type: "flags", bits },
      ],
    },
    {
      encoding: "bitpacked-v1",
      fields: [
        { name: "level", type: "float16" },
        { name: "exact", type: "float64" },
      ],
    },
  ];
  const profile_id = await workspace.createProfile(slots[0]);
  await workspace.put(`/v1/profiles/${profile_id}/slots/1`, slots[1]);
  const { id, credential } = await workspace.createDevice({ profile_id });
  const udp = await waybill.udp();
  await udp.confirm(
    framesOf(credential, slots[0])(0, { level: 1.1, status: { running: true, idle: false, fault: true } }),
  );
  await udp.confirm(framesOf(credential, slots[1])(1, { level: 2.2, exact: Math.fround(1.1) }, { slot: 1 }));

  const page = await user.get(`/devices/${id}`);
  expect(page.texts("#readings tr > :not(:first-child)")).toEqual([
    ...["Slot", "level", "exact", "status"],
    ...["1", "2.2", "1.100000023841858", ""],
    ...["0", "1.1", "", "running, fault"],
  ]);
  const event = page.all("#readings tbody a").at(-1).getAttribute("href");
  expect((await user.get(event)).texts("#reading code")).toEqual(["1.1", "running, fault"]);
  await workspace.delete(`/v1/devices/${id}`);
  expect((await user.get(event)).texts("#reading code")).toEqual(["1.100000023841858", "running, fault"]);
});

test("a new device waits with its troubleshooting folded away, unless something is wrong", async () => {
  const { workspace, user } = await owner();
  const { id } = await workspace.createDevice();
  const page = await user.get(`/devices/${id}`);
  expect(page.text("#first-reading strong")).toBe("Waiting for its first reading");
  expect(page.all("main :is(.callout, .checks)").map((each) => each.closest("details")?.open)).toEqual([false, false]);
  await workspace.patch(`/v1/devices/${id}`, { enabled: false });
  expect((await user.get(`/devices/${id}`)).text("#live > .callout")).toContain("The device is disabled");
});

test("a state tab keeps the search and the profile, and counts under them", async () => {
  const { workspace, user } = await owner();
  const profile_id = await workspace.createProfile();
  await workspace.createDevice({ name: "freezer-elsewhere" });
  for (const name of ["freezer-1", "shed"]) await workspace.createDevice({ name, profile_id });
  const page = await user.get(`/devices?search=freezer&profile_id=${profile_id}`);
  expect(page.texts(".tabs a")).toEqual(["All 1", "Never seen 1"]);
  const tab = await user.get(page.all(".tabs a")[1].getAttribute("href"));
  expect(tab.texts("tbody td:first-child")).toEqual(["freezer-1"]);
  expect((await user.get("/devices?search=nothing")).text(".empty strong")).toBe("No devices match");
});

test("an import's credentials wait for their session until an hour after the download", async () => {
  const { workspace, user } = await owner();
  await workspace.createProfile();
  const rows = Array.from({ length: 1001 }, (_, n) => `d${n},+4477009${n}`);
  const file = new File([["name,external_id", ...rows].join("\n")], "fleet.csv");
  const form = await user.get("/devices/import");
  await Promise.all([1, 2].map(() => form.submit({ step: "import", file })));
  await waybill.advanceClock(2 * 86_400_000);

  const links = async (who) => (await who.get("/devices")).all(".callout a").map((link) => link.getAttribute("href"));
  const [csv, json, ...others] = await links(user);
  expect(others).toEqual([]);
  const colleague = await signedIn(waybill, workspace);
  expect([await links(colleague), (await colleague.get(json)).status]).toEqual([[], 404]);

  const download = await user.get(json);
  const { data } = JSON.parse(download.html);
  expect(download.headers.get("cache-control")).toBe("no-store");
  expect(data.map(({ name, external_id }) => `${name},${external_id}`)).toEqual(rows);
  const { credential } = data.at(-1);
  await (await waybill.udp()).confirm(framesOf(credential)(0));
  expect((await user.get(csv)).html).toContain(`'+44770091000,${credential.wire_id},${credential.root_secret}`);
  expect((await workspace.get("/v1/audit?action=device.credentials_downloaded")).data).toHaveLength(2);
  const stored = await waybill.sql`select sealed_devices from held_credentials`;
  expect(stored.map(({ sealed_devices }) => sealed_devices.includes("root_secret"))).toEqual([false, false, false]);

  await waybill.advanceClock(3_601_000);
  expect([await links(user), (await user.get(json)).status]).toEqual([[], 404]);
  await accountsJob(waybill.app).run();
  expect(await waybill.count("held_credentials")).toBe(0);
});
