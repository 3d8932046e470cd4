import { STATUS_CODES } from "node:http";
import type { Problem } from "../platform/errors.ts";

type Refusal = Pick<Problem, "code" | "message"> & { status: number; details?: Problem["details"] };

/** RFC 9457. The type is `about:blank`, so the title is the status's own, and `code` tells problems apart. */
export function problemResponse({ status, code, message, details = {} }: Refusal): Response {
  const headers = new Headers({ "content-type": "application/problem+json" });
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (details.retry_after_seconds) headers.set("retry-after", String(details.retry_after_seconds));
  const problem = { type: "about:blank", title: STATUS_CODES[status], status, code, detail: message };
  return new Response(JSON.stringify({ ...problem, ...details, ...problem }), { status, headers });
}
