import { readFacts, withRawJson } from "./event-facts.ts";

export interface SplunkOptions {
  index?: string;
  sourcetype?: string;
}

/** What is left out of the options is decided by the collector's token. */
export function toHecEvent(envelope: string, { index, sourcetype }: SplunkOptions): string {
  const time = Date.parse(readFacts(envelope).timestamp) / 1000;
  return withRawJson({ time, source: "waybill", sourcetype, index }, "event", envelope);
}
