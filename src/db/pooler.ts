import type postgres from "postgres";
import { errorCode, StartupError } from "../platform/errors.ts";
import type { Database } from "./connection.ts";

const ROUNDS = 3;
const PROTOCOL_VIOLATION = "08P01";

async function backendOf(connection: postgres.ReservedSql): Promise<number> {
  const [row] = await connection.unsafe("select pg_backend_pid() as pid");
  return row?.pid;
}

/** While one client holds a transaction open, a pooler that shares backends must lend it the other's, or swap them. */
async function sharesBackends(first: postgres.ReservedSql, second: postgres.ReservedSql): Promise<boolean> {
  const own = await backendOf(first);
  await second.unsafe("begin");
  try {
    return (await backendOf(second)) === own || (await backendOf(first)) !== own;
  } finally {
    await second.unsafe("rollback");
  }
}

/** Prepared statements belong to one backend, so a pooler that moves clients between backends would lose them. */
export async function refuseSharedBackends(db: Database): Promise<void> {
  using first = await db.$client.reserve();
  using second = await db.$client.reserve();
  const refusal = new StartupError(
    "DATABASE_URL leads to a pooler in transaction or statement mode, which Waybill can't use. " +
      "Set the pooler to session mode, or connect to PostgreSQL directly.",
  );
  for (let round = 0; round < ROUNDS; round++) {
    const shared = await sharesBackends(first, second).catch((error: unknown) => {
      // PgBouncer's answer to BEGIN in statement mode.
      throw errorCode(error) === PROTOCOL_VIOLATION ? refusal : error;
    });
    if (shared) throw refusal;
  }
}
