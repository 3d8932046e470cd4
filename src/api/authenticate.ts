import { timingSafeEqual } from "node:crypto";
import {
  type Actor,
  forbidden,
  type Manager,
  type Operator,
  operatorActor,
  type Role,
  requireRole,
  unauthenticated,
} from "../accounts/actor.ts";
import { actorOfApiKey } from "../accounts/api-keys.ts";
import { WORKSPACE_HEADER } from "../accounts/external-ids.ts";
import { PLATFORM_KEY_PREFIX, platformKeyOf } from "../accounts/platform-keys.ts";
import { recentKeys } from "../accounts/recent-keys.ts";
import { spendForKey } from "../accounts/request-limits.ts";
import { hashToken } from "../accounts/tokens.ts";
import type { App } from "../app.ts";
import { Problem } from "../platform/errors.ts";
import { operatorsWorkspace, platformCaller, requireOwnWorkspace } from "./platform-callers.ts";
import type { Access, Route } from "./route.ts";

const TOKEN_HOLDER: Operator = { id: null, label: "Operator token" };

const CREDENTIALS: Partial<Record<Access, string>> = {
  operator: "operator token",
  platform: "operator token or platform key",
  platform_publisher: "platform key",
};

export type Caller = Actor | Manager | undefined;

function bearerToken(request: Request): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
}

function invalidToken(wanted: string): Problem {
  return unauthenticated(`This is not a valid ${wanted}.`);
}

function isOperatorToken({ settings: { operatorToken } }: App, token: string): boolean {
  return Boolean(operatorToken && timingSafeEqual(hashToken(token), hashToken(operatorToken)));
}

async function authenticate(app: App, row: Route, request: Request): Promise<Caller> {
  const { access } = row;
  if (access === "public") return undefined;
  const token = bearerToken(request);
  const wanted = CREDENTIALS[access] ?? "API key";
  if (!token) throw unauthenticated(`Send the header "Authorization: Bearer <${wanted}>".`);

  const reference = request.headers.get(WORKSPACE_HEADER);
  const isForOperator = access === "operator" || access === "platform";
  if (isForOperator && isOperatorToken(app, token)) return TOKEN_HOLDER;
  if (row.alsoOperator && reference && isOperatorToken(app, token))
    return operatorActor(TOKEN_HOLDER, await operatorsWorkspace(app, reference));
  if (token.startsWith(PLATFORM_KEY_PREFIX)) {
    const key = await platformKeyOf(app, token);
    if (!key) throw invalidToken("platform key");
    return platformCaller(app, row, key, reference);
  }
  const actor = await actorOfApiKey(app, token);
  if (!actor) {
    throw isForOperator && !app.settings.operatorToken
      ? unauthenticated("Operator routes are off until WAYBILL_OPERATOR_TOKEN is set.")
      : invalidToken(wanted);
  }
  await spendForKey(app, actor);
  if (isForOperator || access === "platform_publisher") throw forbidden(`This needs the ${wanted}, not an API key.`);
  requireRole(actor, access);
  if (reference !== null) await requireOwnWorkspace(app, actor, reference);
  return actor;
}

/**
 * Runs `answer` for the request's caller, who is checked first. A route that checks the role again under the lock
 * skips the look-up of a key that was accepted a moment ago.
 */
export async function asCaller(
  app: App,
  row: Route,
  request: Request,
  answer: (caller: Caller) => Promise<Response>,
): Promise<Response> {
  const key = row.rechecksRole && !request.headers.has(WORKSPACE_HEADER) && bearerToken(request);
  if (!key) return answer(await authenticate(app, row, request));
  const recent = recentKeys(app);
  const remembered = recent.get(key);
  if (!remembered) {
    const actor = (await authenticate(app, row, request)) as Actor;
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
    requireRole(actor, row.access as Role);
    throw error;
  }
}
