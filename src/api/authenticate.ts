import { timingSafeEqual } from "node:crypto";
import { type Actor, forbidden, type Operator, requireRole, unauthenticated } from "../accounts/actor.ts";
import { actorOfApiKey } from "../accounts/api-keys.ts";
import { spend } from "../accounts/request-limits.ts";
import { hashToken } from "../accounts/tokens.ts";
import type { App } from "../db/app.ts";
import type { Access } from "./route.ts";

const TOKEN_HOLDER: Operator = { id: null, label: "Operator token" };

export async function authenticate(app: App, access: Access, request: Request): Promise<Actor | Operator | undefined> {
  if (access === "public") return undefined;
  const token = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  const wanted = access === "operator" ? "operator token" : "API key";
  if (!token) throw unauthenticated(`Send the header "Authorization: Bearer <${wanted}>".`);

  const { operatorToken } = app.settings;
  if (access === "operator" && operatorToken && timingSafeEqual(hashToken(token), hashToken(operatorToken))) {
    return TOKEN_HOLDER;
  }
  const actor = await actorOfApiKey(app, token);
  if (!actor) {
    const isOff = access === "operator" && !operatorToken;
    throw unauthenticated(
      isOff ? "Operator routes are off until WAYBILL_OPERATOR_TOKEN is set." : `This is not a valid ${wanted}.`,
    );
  }
  await spend(app, "api", String(actor.id));
  if (access === "operator") throw forbidden("This needs the operator token, not an API key.");
  requireRole(actor, access);
  return actor;
}
