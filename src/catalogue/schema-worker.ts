import { dereference, type Schema, type SchemaDraft, validate } from "@cfworker/json-schema";

// The process in which users' schemas run. `schema-check.ts` ends it when a job takes too long.

/** Where a payload departs from its schema, as a dotted path within it. `inSchema`: no payload could be checked. */
export type Misfit = { path: string; message: string; inSchema?: true };

/** Schemas and payloads are JSON. A check names its schema by index, since many share one. */
export type SchemaJob = { schemas: string[]; checks: { schema: number; payload?: string }[] };

/** References can multiply the work, and the memory for its errors, with each level. This bounds both. */
const MAX_REFERENCES_FOLLOWED = 200_000;
const MAX_TEXT_LENGTH = 200;
const DRAFTS: [RegExp, SchemaDraft][] = [
  [/draft-04/, "4"],
  [/draft-0[67]/, "7"],
  [/2019-09/, "2019-09"],
];

const shortened = (text: string): string => text.slice(0, MAX_TEXT_LENGTH).toWellFormed();

/** The validator tests for keys with `in`, which would find `constructor` in every ordinary object. */
function withoutPrototype(_key: string, value: unknown): unknown {
  return value && typeof value === "object" && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value;
}

function compile(json: string): (payload?: string) => Misfit | null {
  const unusable = (message: string) => (): Misfit => ({ path: "", message, inSchema: true });
  const schema: Schema = JSON.parse(json);
  const draft = DRAFTS.find(([name]) => name.test(schema.$schema ?? ""))?.[1] ?? "2020-12";
  let parts: ReturnType<typeof dereference>;
  try {
    parts = dereference(schema);
  } catch {
    return unusable("has an $id or $ref that is malformed, or an $id that is used twice");
  }
  for (const part of Object.values(parts)) {
    if (typeof part === "object" && typeof part.$ref === "string" && !(String(part.__absolute_ref__) in parts)) {
      return unusable(`refers to ${shortened(part.$ref)}, which is not within it. Nothing is fetched: use $defs`);
    }
  }

  return (payload) => {
    if (payload === undefined) return null;
    let followed = 0;
    const counted = new Proxy(parts, {
      get(target, uri: string) {
        if (++followed > MAX_REFERENCES_FOLLOWED) throw new RangeError("Too many references.");
        return target[uri];
      },
    });
    try {
      const { valid, errors } = validate(JSON.parse(payload, withoutPrototype), schema, draft, counted);
      if (valid) return null;
      // Errors run from the outside in, and `false` only says that the keyword before it allowed nothing.
      const last = errors.findLast(({ keyword }) => keyword !== "false") ?? errors[0];
      const path = decodeURI(last?.instanceLocation.slice(1) ?? "").replaceAll("/", ".");
      return { path: shortened(path), message: shortened(last?.error ?? "") };
    } catch (error) {
      const cause = error instanceof RangeError ? "The schema's references loop or multiply." : "It can't be checked.";
      return { path: "", message: cause };
    }
  };
}

process.on("message", ({ schemas, checks }: SchemaJob) => {
  const compiled = schemas.map(compile);
  process.send?.(checks.map(({ schema, payload }) => compiled[schema]?.(payload) ?? null));
});
new Worker(new URL("./orphan-watch.ts", import.meta.url), { smol: true });
process.send?.([]);
