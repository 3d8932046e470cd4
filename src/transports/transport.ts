import type { Destination } from "../db/tables/cell/destinations.ts";
import type { Auth } from "../destinations/auth.ts";
import type { SendResult } from "../queue/send-result.ts";

export interface OutboundEvent {
  delivery_id: string;
  event_id: string;
  /** The number of this attempt, from 1. */
  attempt: number;
  envelope: string;
}

/** The events of one lease, with the destination's unsealed credentials. */
export interface Batch {
  events: OutboundEvent[];
  rendering: string;
  /** Whether the receiver expects a list, even of one event. */
  listForm: boolean;
  /** `previous` is given only while a rotation's overlap lasts. */
  secrets: { current: string; previous: string | null };
  auth: Auth | null;
  /** Whether every connection must go to a public address, whatever WAYBILL_ALLOW_NETWORKS opens. */
  publicOnly?: boolean;
}

/** One way out. It owns its connections. Leases, limits, retries and the breaker are the dispatcher's. */
export interface Transport {
  /**
   * Gives a result for each event, in their order, within about the destination's timeout. Events that succeeded or
   * failed together share one result object. It throws only if the batch could not be encoded, and so was not sent.
   */
  send(destination: Destination, batch: Batch): Promise<SendResult[]>;
  /** Closes the connections. To be called once every `send` has ended. */
  close(): void;
}
