import { makeWorkerUtils } from "graphile-worker";
import { createAddressGuard } from "../../../src/destinations/address-guard.ts";
import { createSender } from "../../../src/transports/http/send.ts";
import { serveParent } from "../child.ts";

const EVENT = { type: "order.paid", payload: { order: "A-1042", total: 12_950, currency: "EUR" } };

let accepted = 0;
let running = true;
let loops = null;

/** Keeps `atOnce` calls of `publish` running, each of which stores `events`. */
function keepPublishing(atOnce, events, publish) {
  loops = Promise.allSettled(
    Array.from({ length: atOnce }, async () => {
      for (; running; accepted += events) await publish();
    }),
  );
}

/** Sends `posts` in turn with Waybill's own HTTP client, which takes less of the shared cores than `fetch`. */
function keepPosting({ url, key, connections, eventsARequest }, path, posts) {
  const sender = createSender({ guard: createAddressGuard(["127.0.0.0/8"]), maxConnections: connections });
  const requests = posts.map(({ json, headers }) => ({
    url: url + path,
    tls: null,
    timeoutMs: 30_000,
    body: Buffer.from(JSON.stringify(json)),
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
    events: [],
  }));
  let sent = 0;
  keepPublishing(connections, eventsARequest, async () => {
    const { outcome, http_status, error_category } = await sender.send(requests[sent++ % requests.length]);
    if (outcome !== "delivered") throw new Error(`Publishing failed with ${http_status ?? error_category}.`);
  });
}

serveParent({
  toWaybill(load) {
    const json = load.eventsARequest > 1 ? { events: Array(load.eventsARequest).fill(EVENT) } : EVENT;
    keepPosting(load, "/v1/events", [{ json }]);
  },
  /** With a platform key. Each event goes to the next of `workspaces`. */
  toCustomers({ workspaces, ...load }) {
    const size = load.eventsARequest;
    const single = (workspace) => ({ json: EVENT, headers: { "waybill-workspace": workspace } });
    const event = (number) => ({ workspace: workspaces[number % workspaces.length], ...EVENT });
    const batch = (_, turn) => ({ json: { events: Array.from({ length: size }, (_, at) => event(turn * size + at)) } });
    if (size === 1) keepPosting(load, "/v1/events", workspaces.map(single));
    else keepPosting(load, "/v1/platform/events", Array.from({ length: Math.ceil(workspaces.length / size) }, batch));
  },
  async toGraphile({ connectionString, atOnce, maxPoolSize }) {
    const utils = await makeWorkerUtils({ connectionString, maxPoolSize });
    await utils.migrate();
    keepPublishing(atOnce, 1, () => utils.addJob("deliver", EVENT));
  },
  accepted: () => accepted,
  /** Fails if any call did. */
  async stop() {
    running = false;
    for (const { reason } of await loops) if (reason) throw reason;
    return accepted;
  },
});
