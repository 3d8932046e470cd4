import * as v from "valibot";
import { DEVICE_TYPES, EventType } from "../events/event-type.ts";
import { activityName, OCSF_CLASSES } from "../events/formats/ocsf-classes.ts";
import { invalid } from "../platform/errors.ts";
import { integer, omissible, parseInput, text } from "../platform/input.ts";
import { parseJson } from "../platform/json.ts";
import { compact, memberOf } from "../platform/json-source.ts";
import type { CatalogueEntry } from "../queue/catalogue.ts";
import { checkPayloads, misfitError } from "./schema-check.ts";
import { SchemaShape } from "./schema-shape.ts";

const MAX_JSON_BYTES = 32 * 1024;
const MAX_JSON_DEPTH = 64;

/** A type that can be published, or one of those that devices cause. */
export const EntryName: v.GenericSchema<string, string> = v.lazy((name) =>
  DEVICE_TYPES.includes(name as string) ? v.string() : EventType,
);

export const Ocsf = v.pipe(
  v.strictObject({ class_uid: v.picklist(Object.keys(OCSF_CLASSES).map(Number)), activity_id: integer(0, 99) }),
  v.forward(
    v.check((ocsf) => activityName(ocsf.class_uid, ocsf.activity_id) !== undefined, "is not an activity of that class"),
    ["activity_id"],
  ),
);

export const EntryBody = v.strictObject({
  description: text(2000),
  schema: v.optional(v.pipe(v.unknown(), v.description("A JSON Schema of the payload, up to 32 KiB."))),
  example: v.optional(v.pipe(v.unknown(), v.description("A payload, up to 32 KiB. It must fit `schema`."))),
  enforce: v.nullish(v.pipe(v.boolean(), v.description("Refuses to publish a payload that does not fit.")), false),
  ocsf: omissible(Ocsf),
});

export type EntryInput = Omit<CatalogueEntry, "scope" | "updated_at">;

/** The member as it was written, so that an example keeps its digits and key order. */
function sourceOf(json: string, field: string): string {
  const { text: source, depth } = compact(memberOf(json, field));
  if (depth > MAX_JSON_DEPTH) throw invalid(field, `may be at most ${MAX_JSON_DEPTH} levels deep`);
  if (Buffer.byteLength(source) > MAX_JSON_BYTES) throw invalid(field, `may be at most ${MAX_JSON_BYTES / 1024} KiB`);
  return source;
}

/** Checks all that can be checked without running the schema. `json` is the body of a PUT. */
export function parseEntry(givenName: string, json: string): EntryInput {
  const { name } = parseInput(v.object({ name: EntryName }), { name: givenName });
  const body = parseInput(EntryBody, parseJson(json));
  const schema = body.schema == null ? null : sourceOf(json, "schema");
  const example = body.example == null ? null : sourceOf(json, "example");
  if (schema && !/^(\{|true$|false$)/.test(schema)) throw invalid("schema", "must be a JSON Schema, in braces");
  if (schema) parseInput(v.object({ schema: SchemaShape }), body);
  if (body.enforce && !schema) throw invalid("enforce", "needs a schema");
  if (DEVICE_TYPES.includes(name) && (body.enforce || body.ocsf)) {
    throw invalid(body.enforce ? "enforce" : "ocsf", "applies only to types that are published");
  }
  return { name, description: body.description, schema, example, enforce: body.enforce, ocsf: body.ocsf ?? null };
}

/** Refuses a schema that can't be used, and an example that does not fit it. */
export async function trySchema(owner: string, { schema, example }: EntryInput): Promise<void> {
  if (!schema) return;
  const [misfit] = await checkPayloads(owner, [{ schema, payload: example ?? undefined }]);
  if (misfit?.inSchema) throw invalid("schema", misfit.message);
  if (!misfit) return;
  const { field, message } = misfitError("example", misfit);
  throw invalid(field, message);
}
