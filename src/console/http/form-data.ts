import { Problem } from "../../platform/errors.ts";

const MAX_FORM_BYTES = 256 * 1024;

export function brokenForm(): Problem {
  return new Problem(400, "invalid", "The request is not a whole form.");
}

export async function readForm(request: Request, maxBytes = MAX_FORM_BYTES): Promise<FormData> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    // Read to the end, since a browser shows no answer that comes while it is still sending.
    for await (const chunk of request.body ?? []) {
      size += chunk.length;
      if (size <= maxBytes) chunks.push(chunk);
    }
    if (size === 0) return new FormData();
    if (size <= maxBytes) return await new Response(Buffer.concat(chunks), { headers: request.headers }).formData();
  } catch {
    throw brokenForm();
  }
  const limit = maxBytes > 2 ** 20 ? `${Math.floor(maxBytes / 2 ** 20)} MiB` : `${maxBytes / 1024} KiB`;
  throw new Problem(413, "request_too_large", `This form may carry at most ${limit}.`);
}

/** Exactly as typed: for passwords. */
export function typed(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value : "";
}

export function textOf(form: FormData, name: string): string | undefined {
  return typed(form, name).replaceAll("\r\n", "\n").trim() || undefined;
}

/** What is no number comes out as NaN, which the schemas refuse by the field's name. */
export function numberOf(form: FormData, name: string, scale = 1): number | undefined {
  const text = textOf(form, name);
  return text === undefined ? undefined : Number((Number(text) * scale).toPrecision(15));
}

export function listOf(form: FormData, name: string): string[] {
  return typed(form, name)
    .split(/[,\s]+/)
    .filter(Boolean);
}

/** Without the fields that were left empty. */
export function given<Value>(fields: Record<string, Value | undefined>): Record<string, Value> {
  return Object.fromEntries(Object.entries(fields).filter((entry): entry is [string, Value] => entry[1] !== undefined));
}

/** The numbers of fields named `group.key`. A field that is empty takes its value in `defaults`, or is left out. */
export function numbersOf(
  form: FormData,
  group: string,
  keys: string[],
  defaults: Record<string, unknown> = {},
): Record<string, unknown> {
  return given(Object.fromEntries(keys.map((key) => [key, numberOf(form, `${group}.${key}`) ?? defaults[key]])));
}
