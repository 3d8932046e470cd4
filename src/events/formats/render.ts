import type { Destination } from "../../db/tables/cell/destinations.ts";
import { toCefLine } from "./cef.ts";
import { toCloudEvent } from "./cloudevents.ts";
import type { SiemOptions } from "./event-facts.ts";
import { toOcsfEvent } from "./ocsf.ts";
import { type SplunkOptions, toHecEvent } from "./splunk-hec.ts";

type FormatName = Destination["format"];
type Options = SplunkOptions & SiemOptions;

interface Format {
  render(envelope: string, options: Options): string;
  join(events: string[]): string;
  contentType: string;
  listContentType?: string;
  /** The most that each byte of an envelope can grow to, by being escaped or repeated. */
  growth: number;
}

const JSON_TYPE = "application/json";
/** More than any format's fixed text and separators take for one event. */
const FIXED_BYTES = 512;
const asArray = (events: string[]): string => `[${events.join(",")}]`;
const asLines = (events: string[]): string => `${events.join("\n")}\n`;

const FORMATS: Record<FormatName, Format> = {
  json: { render: (envelope) => envelope, join: asArray, contentType: JSON_TYPE, growth: 1 },
  cloudevents: {
    render: toCloudEvent,
    join: asArray,
    contentType: "application/cloudevents+json; charset=utf-8",
    listContentType: "application/cloudevents-batch+json; charset=utf-8",
    growth: 1,
  },
  "splunk-hec": { render: toHecEvent, join: asLines, contentType: JSON_TYPE, growth: 1 },
  cef: { render: toCefLine, join: asLines, contentType: "text/plain; charset=utf-8", growth: 4 },
  ocsf: { render: toOcsfEvent, join: asArray, contentType: JSON_TYPE, growth: 3 },
};

/** A rendering is what a delivery keeps for a cycle: the format's name, then a space and its options if it has any. */
function parseRendering(rendering: string): { format: FormatName; options: Options } {
  const space = rendering.indexOf(" ");
  if (space < 0) return { format: rendering as FormatName, options: {} };
  return { format: rendering.slice(0, space) as FormatName, options: JSON.parse(rendering.slice(space + 1)) };
}

/** The exact body of a request. Without `listForm` there is one envelope. */
export function renderBody(
  rendering: string,
  envelopes: string[],
  listForm: boolean,
): { body: string; contentType: string } {
  const { format, options } = parseRendering(rendering);
  const { render, join, contentType, listContentType = contentType } = FORMATS[format];
  const events = envelopes.map((envelope) => render(envelope, options));
  return listForm ? { body: join(events), contentType: listContentType } : { body: events.join(""), contentType };
}

/** The most that one event can add to a body, for filling a batch before its envelopes are read. */
export function renderedBytesAtMost(rendering: string, envelopeBytes: number): number {
  if (rendering === "json") return envelopeBytes + "[]".length;
  const { growth } = FORMATS[parseRendering(rendering).format];
  return envelopeBytes * growth + FIXED_BYTES + 2 * Buffer.byteLength(rendering);
}
