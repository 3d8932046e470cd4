import { afterAll, expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { enter } from "../portal/scene.ts";
import { startReceiver } from "../support/receiver.ts";
import { watchDestination } from "../support/scene.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill({ env: { WAYBILL_PAYLOAD_RETENTION_SECONDS: "600" } });
afterAll(() => wb.dispose());

const TOKEN = "tok/3f9a+c1d27e8b4a6655=";

/** Publishes one event to a receiver that answers so, and waits for the end of its delivery. */
async function answered(respond, { private_networks = true, path = "", ...fields } = {}) {
  await using receiver = startReceiver({ respond });
  const ws = await wb.createWorkspace({ private_networks });
  const { id } = await ws.createDestination({ url: receiver.url + path }, fields);
  await ws.publish();
  const [trace] = await watchDestination(ws, id).drained();
  const responseFor = async (client) => (await client.get(`/v1/deliveries/${trace.id}`)).attempts[0].response;
  return { ws, trace, response: trace.attempts[0].response, responseFor };
}

const refuse = (body, headers = {}) => new Response(body, { status: 400, headers });

test("a failure keeps its first 2 KiB and its safe headers, for those who may manage the destination", async () => {
  const headers = { "x-request-id": "req-1", "set-cookie": "session=1", "content-type": "text/html" };
  const { ws, trace, response, responseFor } = await answered(() => refuse(`<b>\0x${"é".repeat(5000)}`, headers));
  expect(response).toEqual({
    headers: { "x-request-id": "req-1", "content-type": "text/html" },
    body: `<b>\0x${"é".repeat(1021)}`,
  });
  const viewer = wb.client((await ws.post("/v1/api-keys", { name: "v", role: "viewer" })).key);
  expect(await responseFor(viewer)).toBeNull();
  const pageFor = async (role) => (await (await signedIn(wb, ws, role)).get(`/deliveries/${trace.id}`)).html;
  expect(await pageFor("admin")).toContain("x-request-id: req-1");
  expect(await pageFor("admin")).not.toContain("<b>\0");
  expect(await pageFor("viewer")).not.toContain("req-1");
});

test("in the portal, only a session that may manage sees it", async () => {
  const { ws, trace } = await answered(() => refuse("unknown tenant"), { portal: true });
  const pageFor = async (access) => (await (await enter(wb, ws, { access })).get(`/deliveries/${trace.id}`)).html;
  expect(await pageFor("manage")).toContain("unknown tenant");
  const viewed = await pageFor("view");
  expect([viewed.includes("HTTP 400"), viewed.includes("unknown tenant")]).toEqual([true, false]);
});

test("nothing is kept of a success, of a compressed body, or from a private network without leave", async () => {
  expect((await answered(() => new Response("fine"))).response).toBeNull();
  const zipped = () => refuse(Bun.gzipSync("secret"), { "content-encoding": "gzip" });
  expect((await answered(zipped)).response.body).toBe("");
  const before = await wb.count("responses");
  expect((await answered(() => refuse("internal"), { private_networks: false })).response).toBeNull();
  expect(await wb.count("responses")).toBe(before);
});

test.each([
  [{ type: "bearer", token: TOKEN }, "Bearer [redacted]"],
  [{ type: "basic", username: "collector", password: "pw1" }, "Basic [redacted]"],
  [{ type: "header", name: "x-key", value: TOKEN }, "[redacted]"],
])("an echo of the request has its credentials blanked: %j", async (auth, blanked) => {
  const secret = auth.password ?? TOKEN;
  const echo = ({ path, headers }) => {
    const sent = headers.authorization ?? headers["x-key"];
    const signatures = [headers["webhook-signature"], headers["x-struct-signature"]];
    return refuse([path, sent, encodeURIComponent(secret), ...signatures].join(" "), { "x-request-id": secret });
  };
  const { response } = await answered(echo, { auth, path: "/T0123456789abcdefgh?v=2&code=p%40ssword99" });
  expect(response.body).toBe(`/hook/[redacted]?v=2&code=[redacted] ${blanked} [redacted] [redacted] [redacted]`);
  expect(response.headers["x-request-id"]).toBe("[redacted]");
});

test("a credential that the cut divides is blanked too", async () => {
  const filler = ".".repeat(2044);
  const { response } = await answered(() => refuse(filler + TOKEN), { auth: { type: "bearer", token: TOKEN } });
  expect(response.body).toBe(`${filler}[redacted]`);
});

test("the attempts of a batch share one stored response", async () => {
  await using receiver = startReceiver({
    respond: () => new Response("busy", { status: 503, headers: { "retry-after": "300" } }),
  });
  const ws = await wb.createWorkspace({ private_networks: true });
  const { id } = await ws.createDestination(receiver, { batch: { max_events: 10 } });
  const before = await wb.count("responses");
  await ws.post("/v1/events", { events: Array(3).fill({ type: "order.paid", payload: {} }) });
  const attempts = await watchDestination(ws, id).afterAttempts(3);
  expect(attempts.map(({ response }) => response.body)).toEqual(["busy", "busy", "busy"]);
  expect(await wb.count("responses")).toBe(before + 1);
  await ws.delete(`/v1/destinations/${id}`);
});

test("a response goes with its payload, and the attempt stays", async () => {
  const { ws, response, responseFor } = await answered(() => refuse("no"));
  expect(response.body).toBe("no");
  await wb.advanceClock(601_000);
  expect(await responseFor(ws)).toBeNull();
  await until(async () => (await wb.count("responses")) === 0);
});
