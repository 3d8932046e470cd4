import type { ApiClient } from "../simulate/api-client.ts";

const STAGES = ["packed", "dispatched", "delivered"];
const CARGO = ["vaccines", "dairy", "frozen fish", "cut flowers"];

/** A shipping application's events: each shipment goes through its stages, and now and then a sign-in fails. */
function* applicationEvents(): Generator<object, never> {
  for (let number = Math.floor(Date.now() / 1000) % 1_000_000; ; number++) {
    const id = `SH-${number}`;
    const payload = { shipment: id, cargo: CARGO[number % CARGO.length], pallets: 1 + (number % 7) };
    for (const [index, stage] of STAGES.entries()) {
      const resource = { type: "shipment", id, version: index + 1 };
      yield { type: `shipment.${stage}`, resource, correlation_id: id, payload };
    }
    if (number % 3 === 0) {
      const payload = { account: "dispatch@example.com", source_ip: "203.0.113.7" };
      yield { type: "security.login_failed", severity: 6, payload };
    }
  }
}

/** Gives a function that publishes the next event. */
export function createApplication(api: ApiClient): () => Promise<unknown> {
  const events = applicationEvents();
  return () => api.call("POST", "/v1/events", events.next().value);
}
