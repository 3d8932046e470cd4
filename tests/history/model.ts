import { matches } from "../support/filters.ts";

// What the manual says happens to deliveries, worked out from what was sent and what the receiver got.

const MANUAL_CYCLES = 3;
const CATEGORIES = { 200: null, 404: "http_permanent", 500: "http_transient" };

const admits = (least, { temperature }) => least === null || temperature >= least;
const timeOf = (id) => new Date(Number.parseInt(id.replace("-", "").slice(0, 12), 16)).toISOString();

/** A destination's `least` is its rule: the lowest temperature that it takes, or null. */
export function createModel() {
  const destinations = [];
  const events = [];
  const deliveries = [];

  function accept(event) {
    events.push(event);
    for (const destination of destinations.filter(({ removed }) => !removed)) {
      const { least, format, record_skipped } = destination;
      const isSkipped = !admits(least, event);
      if (isSkipped && !record_skipped) continue;
      const status = isSkipped ? "skipped" : "pending";
      deliveries.push({ event, destination, status, skippedBy: least, format, cycle: 1, requests: [] });
    }
  }

  function answered(delivery, status, body) {
    delivery.requests.push({ status, body, cycle: delivery.cycle });
    if (status === 200) delivery.status = "delivered";
    if (status === 404) Object.assign(delivery, { status: "failed", reason: "permanent" });
  }

  function allows(action, { status, destination, cycle, skippedBy }) {
    if (action === "cancel") return status === "pending";
    if (destination.removed || cycle > MANUAL_CYCLES) return false;
    if (action === "replay") return status === "delivered";
    return status === "failed" || status === "cancelled" || (status === "skipped" && skippedBy !== destination.least);
  }

  function recover(action, delivery) {
    const { least, format } = delivery.destination;
    delivery.reason = null;
    if (action === "cancel") delivery.status = "cancelled";
    else if (admits(least, delivery.event))
      Object.assign(delivery, { status: "pending", format, cycle: delivery.cycle + 1 });
    else if (action === "retry") Object.assign(delivery, { status: "skipped", skippedBy: least });
  }

  function remove(destination) {
    destination.removed = true;
    for (const delivery of deliveries.filter((each) => each.destination === destination && each.status === "pending"))
      Object.assign(delivery, { status: "failed", reason: "destination_removed" });
  }

  const summaryOf = ({ event, destination, status, reason, requests }) => ({
    event_id: event.id,
    event_type: event.type,
    protocol: event.protocol,
    correlation_id: event.correlation_id,
    device_id: event.device_id,
    destination_id: destination.id,
    created_at: timeOf(event.id),
    status,
    terminal_reason: reason ?? null,
    attempt_count: requests.length,
    error_category: CATEGORIES[requests.at(-1)?.status] ?? null,
  });

  const found = (filter) => deliveries.filter((delivery) => matches(summaryOf(delivery), filter));
  const retryable = (filter, status) => found({ ...filter, status }).filter((each) => allows("retry", each));
  return { destinations, events, deliveries, accept, answered, allows, recover, remove, summaryOf, found, retryable };
}
