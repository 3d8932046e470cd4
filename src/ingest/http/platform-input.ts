import * as v from "valibot";
import { invalid, Problem } from "../../platform/errors.ts";
import { parseInput } from "../../platform/input.ts";
import { parseJson } from "../../platform/json.ts";
import { memberOf, partsOf } from "../../platform/json-source.ts";
import { MAX_EVENTS, OneEvent, type Published, toPublished } from "./input.ts";

const listOf = <Item extends v.GenericSchema>(item: Item) =>
  v.strictObject({ events: v.pipe(v.array(item), v.minLength(1), v.maxLength(MAX_EVENTS)) });

const AddressedEvent = v.strictObject({
  workspace: v.pipe(v.string(), v.description("The workspace's ID or external ID.")),
  ...OneEvent.entries,
});

export const PlatformPublishBody = listOf(AddressedEvent);

/** Events are checked one by one, since a bad one fails only its own workspace's share. */
const AnyEvents = listOf(v.unknown());

/** An event of a platform's request, or what is wrong with it. `length` is that of its JSON. */
export type Addressed = { index: number; reference: string; length: number; event: Published | Problem };

function eventOf(value: unknown, source: string, field: string): Published | Problem {
  try {
    const { workspace: _, ...event } = parseInput(AddressedEvent, value, { abortEarly: true, within: field });
    return toPublished(event, source, `${field}.payload`);
  } catch (error) {
    if (error instanceof Problem) return error;
    throw error;
  }
}

/** In order. An item that names no workspace is in no share, and so is only its refusal. */
export function parseAddressedEvents(json: string): (Addressed | Problem)[] {
  const { events } = parseInput(AnyEvents, parseJson(json, { wideIntegers: true }), { abortEarly: true });
  const sources = partsOf(memberOf(json, "events"));
  return events.map((value, index) => {
    const reference = (value as { workspace?: unknown } | null)?.workspace;
    if (typeof reference !== "string") return invalid(`events.${index}.workspace`, "must be an ID or external ID");
    const source = sources[index] as string;
    return { index, reference, length: source.length, event: eventOf(value, source, `events.${index}`) };
  });
}
