import { structSignature } from "../../../src/protocol/signature.ts";
import { SECRET } from "../../support/numbered.ts";
import { serveParent } from "../child.ts";
import { clockMs } from "../system.ts";
import { MAX_EVENTS } from "../traffic.ts";

const MARK = '"number":';
const VERIFY_EVERY = 100;
const SLOW_MS = 7000;

let arrivedAt = new Float64Array(MAX_EVENTS);
let counts = { requests: 0, events: 0, badSignatures: 0, hanging: 0, slow: 0 };

async function accept(request) {
  const body = await request.text();
  const nowMs = clockMs();
  if (counts.requests++ % VERIFY_EVERY === 0) {
    if (request.headers.get("x-struct-signature") !== structSignature(SECRET, body)) counts.badSignatures += 1;
  }
  for (let at = body.indexOf(MARK); at >= 0; at = body.indexOf(MARK, at + 1)) {
    const number = Number.parseInt(body.substr(at + MARK.length, 10), 10);
    if (arrivedAt[number] > 0) continue;
    arrivedAt[number] = nowMs;
    counts.events += 1;
  }
  return new Response(null, { status: 204 });
}

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  idleTimeout: 0,
  routes: {
    "/healthy": accept,
    "/failing": () => new Response(null, { status: 500 }),
    async "/slow"() {
      await Bun.sleep(SLOW_MS);
      counts.slow += 1;
      return new Response(null, { status: 204 });
    },
    "/hanging"() {
      counts.hanging += 1;
      return new Promise(() => {});
    },
  },
});

serveParent({
  origin: () => server.url.origin,
  /** Takes `/healthy` over TLS too, and gives that port. */
  listenSecurely: (tls) => Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, tls, fetch: accept }).port,
  /** `events` counts each number once, however often it comes. */
  counts: () => counts,
  arrivedAt: (from, to) => arrivedAt.slice(from, to),
  reset() {
    arrivedAt = new Float64Array(MAX_EVENTS);
    counts = { requests: 0, events: 0, badSignatures: 0, hanging: 0, slow: 0 };
  },
});
