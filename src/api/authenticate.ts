import { timingSafeEqual } from "node:crypto";
import { type Actor, forbidden, type Operator, type Role, requireRole, unauthenticated } from "../accounts/actor.ts";
import { actorOfApiKey } from "../accounts/api-keys.ts";
import { recentKeys } from "../accounts/recent-keys.ts";
import { spendForKey } from "../accounts/request-limits.ts";
import { hashToken } from "../accounts/tokens.ts";
import type { App } from "../app.ts";
import { Problem } from "../platform/errors.ts";
import type { Access, Route } from "./route.ts";

const TOKEN_HOLDER: Operator = { id: null, label: "Operator token" };

export type Caller = Actor | Operator | undefined;

function bearerToken(request: Request): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
}

function invalidToken(wanted: string): Problem {
  return unauthenticated(`This is not a valid ${wanted}.`);
}

async function authenticate(app: App, access: Access, request: Request): Promise<Caller> {
  if (access === "public") return undefined;
  const token = bearerToken(request);
  const wanted = access === "operator" ? "operator token" : "API key";
  if (!token) throw unauthenticated(`Send the header "Authorization: Bearer <${wanted}>".`);

  const { operatorToken } = app.settings;
  if (access === "operator" && operatorToken && timingSafeEqual(hashToken(token), hashToken(operatorToken))) {
    return TOKEN_HOLDER;
  }
  const actor = await actorOfApiKey(app, token);
  if (!actor) {
    const isOff = access === "operator" && !operatorToken;
    throw isOff
      ? unauthenticated("Operator routes are off until WAYBILL_OPERATOR_TOKEN is set.")
      : invalidToken(wanted);
  }
  await spendForKey(app, actor);
  if (access === "operator") throw forbidden("This needs the operator token, not an API key.");
  requireRole(actor, access);
  return actor;
}

/**
 * Runs `answer` for the request's caller, who is checked first. A route that checks the role again under the lock
 * skips the look-up of a key that was accepted a moment ago.
 */
export async function asCaller(
  app: App,
  { access, rechecksRole }: Route,
  request: Request,
  answer: (caller: Caller) => Promise<Response>,
): Promise<Response> {
  const key = rechecksRole && bearerToken(request);
  if (!key) return answer(await authenticate(app, access, request));
  const recent = recentKeys(app);
  const remembered = recent.get(key);
  if (!remembered) {
    const actor = (await authenticate(app, access, request)) as Actor;
    recent.remember(key, actor);
    return answer(actor);
  }
  try {
    await spendForKey(app, remembered);
    return await answer(remembered);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // The refusal may have come before the lock. A key that has lost its right is told only that.
    recent.forget(key);
    const actor = await actorOfApiKey(app, key);
    if (!actor) throw invalidToken("API key");
    requireRole(actor, access as Role);
    throw error;
  }
}
