import * as v from "valibot";
import { PRESENCE_TYPES, READING_TYPE } from "./event.ts";

// A type is copied unescaped into JSON, an HTTP header and a CEF header, and the console lists types with commas
// between. So it holds no space, quote, backslash, bar or comma, and nothing outside ASCII.
const NAME = String.raw`[\w/:@#$+~-]+(\.[\w/:@#$+~-]+)*`;
const CHARACTERS = "ASCII letters, digits and _-/:@#$+~, with single dots between them";
const MAX_LENGTH = 200;

export const DEVICE_TYPES: string[] = [READING_TYPE, ...PRESENCE_TYPES];

/** In any letter case, so that a receiver that ignores case can't take a published event for one of Waybill's. */
function isReserved(type: string): boolean {
  const lowerCase = type.toLowerCase();
  return DEVICE_TYPES.includes(lowerCase) || lowerCase.startsWith("waybill.");
}

/** The type of a published event. */
export const EventType: v.GenericSchema<string, string> = v.pipe(
  v.string(),
  v.maxLength(MAX_LENGTH),
  v.regex(new RegExp(`^${NAME}$`), `must be a name such as order.paid or orders/create, of ${CHARACTERS}`),
  v.check((type) => !isReserved(type), "is reserved for Waybill's own events, in any letter case"),
);

/** An entry of a destination's `event_types`. */
export const EventTypePattern: v.GenericSchema<string, string> = v.pipe(
  v.string(),
  v.maxLength(MAX_LENGTH),
  v.regex(
    new RegExp(String.raw`^(\*|${NAME}([./:]\*)?)$`),
    "must be a type such as order.paid, a prefix such as order.* or orders/*, or *",
  ),
  v.check(
    (pattern) => !isReserved(pattern) || pattern === pattern.toLowerCase(),
    "would match nothing: Waybill's own types are in lower case",
  ),
);
