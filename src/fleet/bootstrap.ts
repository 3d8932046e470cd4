import { and, eq, gt, isNull, lt, or, sql } from "drizzle-orm";
import * as v from "valibot";
import { networkOf } from "../accounts/client-address.ts";
import { refund, spend } from "../accounts/request-limits.ts";
import { hashToken } from "../accounts/tokens.ts";
import type { App } from "../app.ts";
import { credentials } from "../db/tables/fleet.ts";
import { transactionInShare } from "../history/pool-share.ts";
import { conflict } from "../platform/errors.ts";
import { integer } from "../platform/input.ts";
import { withLedger } from "../queue/ledger.ts";
import { hexSecret, MAX_UINT32 } from "./credentials.ts";

export const BootstrapRequest = v.strictObject({ wireDeviceId: integer(1, MAX_UINT32), bootstrapToken: hexSecret });
type BootstrapRequest = v.InferOutput<typeof BootstrapRequest>;

const DEVICE_IS_ENABLED = sql`exists (select from devices d
  where d.workspace_id = credentials.workspace_id and d.id = credentials.device_id and d.enabled)`;

async function useToken(app: App, { wireDeviceId, bootstrapToken }: BootstrapRequest): Promise<boolean> {
  const hasToken = and(
    eq(credentials.wire_id, wireDeviceId),
    eq(credentials.bootstrap_hash, hashToken(bootstrapToken)),
  );
  // Looked up first, so that only the token's holder can make a workspace wait for its lock.
  const [held] = await app.db.select({ workspace_id: credentials.workspace_id }).from(credentials).where(hasToken);
  if (!held) return false;
  return transactionInShare(app, held.workspace_id, "locking", (tx) =>
    withLedger(app, tx, { workspaceIds: [held.workspace_id] }, async ({ workspaces, nowMs }) => {
      if (workspaces.size === 0) return false;
      const isValid = or(isNull(credentials.expires_ms), gt(credentials.expires_ms, nowMs));
      const used = await tx
        .update(credentials)
        .set({ bootstrap_hash: null })
        .where(and(hasToken, isValid, lt(credentials.highest_sequence, 0), DEVICE_IS_ENABLED))
        .returning({ wire_id: credentials.wire_id });
      return used.length > 0;
    }),
  );
}

/** Lets a device start its counter, once. Only refusals use up the limit, so a fleet behind one address can start. */
export async function bootstrap(app: App, address: string, request: BootstrapRequest): Promise<{ nextSequence: 0 }> {
  await spend(app, "bootstrap", networkOf(address));
  if (!(await useToken(app, request))) {
    throw conflict("The counter can't be started with this token. Rotate the credential.", "bootstrap_refused");
  }
  await refund(app, "bootstrap", networkOf(address));
  return { nextSequence: 0 };
}
