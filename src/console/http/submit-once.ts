import { type Submission, submissionOf } from "../../accounts/form-submissions.ts";
import { conflict } from "../../platform/errors.ts";
import { sessionToken } from "./cookies.ts";
import { brokenForm } from "./form-data.ts";
import { portalToken } from "./portal.ts";
import type { Route } from "./route.ts";
import { isHtmx, type Visit } from "./visit.ts";

/** A hidden field with 128 random bits, new each time that a form is drawn. A program may leave it out. */
export const FORM_ID = "form_id";

type KeptAnswer = {
  status: number;
  headers: [string, string][];
  body: string;
  /** The session cookie that came with the form, and the values of the cookies that its answer set. */
  cookies: (string | undefined)[];
};

const senderOf = ({ c }: Visit): string | undefined => portalToken(c) ?? sessionToken(c);

export function newFormId(): string {
  return crypto.getRandomValues(new Uint8Array(16)).toHex();
}

/** The content is part of the key: a form that was corrected and sent again is a new request. */
async function submissionIn(route: Route, visit: Visit): Promise<Submission | null> {
  const { app, form, url } = visit;
  const id = form.get(FORM_ID);
  if (id === null) return null;
  if (!/^[\da-f]{32}$/.test(String(id))) throw brokenForm();
  if (route.onlyShows?.(form)) return null;
  const key = new Bun.CryptoHasher("sha256", String(id)).update(
    JSON.stringify([url.pathname, url.search, isHtmx(visit)]),
  );
  for (const [name, value] of form as Iterable<[string, string | Blob]>) {
    const content = typeof value === "string" ? value : Bun.SHA256.hash(await value.bytes(), "hex");
    key.update(JSON.stringify([name, content]));
  }
  return submissionOf(app, key.digest());
}

async function keptFrom(visit: Visit, response: Response): Promise<KeptAnswer> {
  const { status, headers } = response;
  const set = headers.getSetCookie().map((line) => Bun.Cookie.parse(line).value);
  return { status, headers: [...headers], body: await response.text(), cookies: [senderOf(visit), ...set] };
}

function responseFrom({ status, headers, body }: KeptAnswer): Response {
  return new Response(body || null, { status, headers });
}

async function repeat(route: Route, visit: Visit, submission: Submission): Promise<Response | null> {
  const text = await submission.firstAnswer();
  if (text === null) return null;
  const kept: KeptAnswer = JSON.parse(text);
  // Someone else at the same browser must not be shown the first sender's secret.
  if (route.access === "public" || kept.cookies.includes(senderOf(visit) || "none")) return responseFrom(kept);
  throw conflict("This form was already sent in another session. Load the page again.", "already_sent");
}

/** The first answer to this form, if it has been sent before. */
export async function earlierAnswer(route: Route, visit: Visit): Promise<Response | null> {
  const submission = await submissionIn(route, visit);
  return submission && repeat(route, visit, submission);
}

/** Runs `act` for the first of any number of equal requests, and gives them all its answer. A refusal is not kept. */
export async function submitOnce(route: Route, visit: Visit, act: () => Promise<Response>): Promise<Response> {
  const submission = await submissionIn(route, visit);
  if (!submission) return act();
  while (!(await submission.claim())) {
    const first = await repeat(route, visit, submission);
    if (first) return first;
  }
  // The request's own result matters more than the record of it.
  const warn = (err: unknown): void => visit.app.log.warn({ err }, "the result of a form was not recorded");
  try {
    const kept = await keptFrom(visit, await act());
    await submission.keep(JSON.stringify(kept)).catch(warn);
    return responseFrom(kept);
  } catch (error) {
    await submission.release().catch(warn);
    throw error;
  }
}
