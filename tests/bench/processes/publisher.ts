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

serveParent({
  /** It uses Waybill's own HTTP client, which takes less of the shared cores than `fetch`. */
  toWaybill({ url, key, connections, eventsARequest }) {
    const sender = createSender({ guard: createAddressGuard(["127.0.0.0/8"]), maxConnections: connections });
    const body = Buffer.from(
      JSON.stringify(eventsARequest > 1 ? { events: Array(eventsARequest).fill(EVENT) } : EVENT),
    );
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const request = { url: `${url}/v1/events`, tls: null, timeoutMs: 30_000, body, headers, events: [] };
    keepPublishing(connections, eventsARequest, async () => {
      const { outcome, http_status, error_category } = await sender.send(request);
      if (outcome !== "delivered") throw new Error(`Publishing failed with ${http_status ?? error_category}.`);
    });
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
