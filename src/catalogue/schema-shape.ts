import * as v from "valibot";

// The validator takes any object for a schema, and then passes or fails payloads by accident. These are the shapes of
// the keywords that it acts on. Other keywords are annotations.

const TYPES = ["null", "boolean", "object", "array", "number", "string", "integer"];

function isPattern(source: string): boolean {
  try {
    new RegExp(source, "u");
    return true;
  } catch {
    return false;
  }
}

const all = (names: string, shape: v.GenericSchema): v.ObjectEntries =>
  Object.fromEntries(names.split(" ").map((name) => [name, v.optional(shape)]));

const notArray = v.pipe(
  v.unknown(),
  v.check((value) => !Array.isArray(value), "must be an object"),
);
const mapOf = (key: v.GenericSchema<string>, value: v.GenericSchema) => v.pipe(notArray, v.record(key, value));
const oneOrList = (one: v.GenericSchema, item = one) => v.lazy((value) => (Array.isArray(value) ? v.array(item) : one));
const Pattern = v.pipe(v.string(), v.check(isPattern, "must be a regular expression that is valid with the u flag"));

export const SchemaShape: v.GenericSchema = v.lazy((value) => (typeof value === "boolean" ? v.boolean() : Keywords));

const Keywords: v.GenericSchema = v.pipe(
  notArray,
  v.looseObject({
    ...all("not if then else contains propertyNames additionalProperties additionalItems", SchemaShape),
    ...all("unevaluatedProperties unevaluatedItems", SchemaShape),
    ...all("allOf anyOf oneOf prefixItems", v.pipe(v.array(SchemaShape), v.minLength(1))),
    ...all("properties $defs definitions dependentSchemas", mapOf(v.string(), SchemaShape)),
    ...all("patternProperties", mapOf(Pattern, SchemaShape)),
    ...all("dependentRequired", mapOf(v.string(), v.array(v.string()))),
    ...all("dependencies", mapOf(v.string(), oneOrList(SchemaShape, v.string()))),
    ...all("items", oneOrList(SchemaShape)),
    ...all("type", oneOrList(v.picklist(TYPES))),
    ...all("required", v.array(v.string())),
    ...all("enum", v.array(v.unknown())),
    ...all("pattern", Pattern),
    ...all("$schema $id $anchor $ref $recursiveRef format", v.string()),
    ...all(
      "$dynamicRef",
      v.custom(() => false, "is not supported: use $ref"),
    ),
    ...all("uniqueItems", v.boolean()),
    ...all("minimum maximum", v.number()),
    ...all("exclusiveMinimum exclusiveMaximum", v.union([v.number(), v.boolean()])),
    ...all("multipleOf", v.pipe(v.number(), v.gtValue(0))),
    ...all(
      "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
      v.pipe(v.number(), v.integer(), v.minValue(0)),
    ),
  }),
);
