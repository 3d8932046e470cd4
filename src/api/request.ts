import { isUtf8 } from "node:buffer";
import * as v from "valibot";
import { invalid, notFound, Problem } from "../platform/errors.ts";
import { parseInput, uuid } from "../platform/input.ts";
import { parseJson } from "../platform/json.ts";
import { paramNames, type Route } from "./route.ts";

const MIB = 1024 * 1024;
const MAX_BODY_BYTES = 5 * MIB;

/** Above this only the first fault is reported, since a large body can hold a million. */
const FULLY_CHECKED_LENGTH = 64 * 1024;

const Nothing = v.strictObject({});

export function readParams(row: Route, raw: Record<string, string>): Record<string, unknown> {
  const params: Record<string, unknown> = {};
  for (const name of paramNames(row)) {
    const schema = row.params?.[name];
    if (!schema && !v.is(uuid, raw[name])) throw notFound("resource: the ID in the path is not a UUID");
    params[name] = parseInput(v.object({ [name]: schema ?? uuid }), raw)[name];
  }
  return params;
}

export function readQuery(row: Route, url: string): unknown {
  const fields: Record<string, string> = Object.create(null);
  for (const [name, value] of new URL(url).searchParams) {
    if (name in fields) throw invalid(name.slice(0, 100), "must be given once");
    fields[name] = value;
  }
  return parseInput(row.query ?? Nothing, fields);
}

function tooLarge(maxBytes: number): Problem {
  const size = maxBytes >= MIB ? `${maxBytes / MIB} MiB` : `${maxBytes} bytes`;
  return new Problem(413, "request_too_large", `This request's body may be at most ${size}.`, { max_bytes: maxBytes });
}

async function readBytes(request: Request, maxBytes: number): Promise<Buffer> {
  const declared = request.headers.get("content-length");
  if (Number(declared) > maxBytes) throw tooLarge(maxBytes);
  if (declared !== null) return Buffer.from(await request.arrayBuffer());
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readUtf8(row: Route, request: Request): Promise<Buffer> {
  if (row.method === "GET") return Buffer.alloc(0);
  const bytes = await readBytes(request, row.maxBodyBytes ?? MAX_BODY_BYTES).catch((error: unknown) => {
    throw error instanceof Problem ? error : invalid("body", "did not arrive whole");
  });
  if (!isUtf8(bytes)) throw invalid("body", "must be UTF-8");
  return bytes;
}

/** Drops a byte order mark. */
export function textOf(bytes: Buffer): string {
  return new TextDecoder().decode(bytes);
}

export function readBody(row: Route, bytes: Buffer): unknown {
  if (row.raw) return undefined;
  const text = textOf(bytes);
  const value = text.trim() === "" ? {} : parseJson(text, row);
  if (typeof value !== "object" || value === null || Array.isArray(value))
    throw invalid("body", "must be a JSON object");
  return parseInput(row.body ?? Nothing, value, { abortEarly: text.length > FULLY_CHECKED_LENGTH });
}
