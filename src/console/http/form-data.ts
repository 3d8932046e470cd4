import { receiveBody } from "../../accounts/bodies/receive.ts";
import { Problem } from "../../platform/errors.ts";
import type { Route } from "./route.ts";
import type { Visit } from "./visit.ts";

const MAX_FORM_BYTES = 256 * 1024;

export function brokenForm(): Problem {
  return new Problem(400, "invalid", "The request is not a whole form.");
}

/** Disposing the result gives back the memory that was set aside for the form. */
export async function receiveForm(
  route: Route,
  { app, c, session, portal }: Visit,
): Promise<Disposable & { form: FormData }> {
  const request = c.req.raw;
  const body = await receiveBody(app, request, {
    maxBytes: route.maxBodyBytes ?? MAX_FORM_BYTES,
    workspaceId: (portal?.session ?? session)?.actor?.workspace_id,
    isImport: route.isImport,
  });
  const release = body[Symbol.dispose];
  try {
    const { bytes } = body;
    const form =
      bytes.length === 0 ? new FormData() : await new Response(bytes, { headers: request.headers }).formData();
    return { form, [Symbol.dispose]: release };
  } catch {
    release();
    throw brokenForm();
  }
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
