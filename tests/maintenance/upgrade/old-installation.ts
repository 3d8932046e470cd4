import postgres from "postgres";
import { unfinishedSteps } from "../../../src/db/migrations/progress.ts";
import { createWorkspace, workspaceClient } from "../../support/client.ts";
import { createEmptyDatabase } from "../../support/database.ts";
import { serveFirstRelease } from "../../support/first-release.ts";
import { runWaybill } from "../../support/process.ts";
import { startReceiver } from "../../support/receiver.ts";
import { until } from "../../support/until.ts";
import { startWaybill, testEnv } from "../../support/waybill.ts";

/** Version 0.1.0, running on a database of its own with one workspace. */
export async function startOldInstallation(workspaceFields = {}) {
  const stack = new AsyncDisposableStack();
  const database = await createEmptyDatabase();
  stack.defer(database.drop);
  const sql = postgres(database.url, { max: 3, onnotice() {} });
  stack.defer(() => sql.end({ timeout: 0 }));
  const env = testEnv(database.url);
  const server = await serveFirstRelease({ ...env, WAYBILL_LEASE_SECONDS: "600" });
  stack.defer(async () => void (await server.stop("SIGKILL")));
  const api = await createWorkspace(server.url, workspaceFields);

  return {
    server,
    api,
    sql,
    env,
    async destination(name, respond, fields = {}) {
      const receiver = stack.use(startReceiver({ respond }));
      return { receiver, ...(await api.createDestination(receiver, { name, breaker: { failures: 1000 }, ...fields })) };
    },
    /** Migrates and starts this version. Finished history stays unconverted until `convert` is called. */
    async upgrade() {
      const { code, stderr } = await runWaybill(["migrate"], { env });
      if (code !== 0) throw new Error(stderr);
      const holder = await sql.reserve();
      await holder`begin`;
      await holder`select from waybill_migration_steps for update`;
      const waybill = stack.use(await startWaybill({ database }));
      return {
        waybill,
        api: workspaceClient(waybill.url, api.id, api.key),
        async convert() {
          await holder`commit`;
          holder.release();
          await until(async () => (await unfinishedSteps(waybill.app.db)).length === 0);
        },
      };
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

export async function deliveriesOf(api, filter = {}) {
  return (await api.get(`/v1/deliveries?${new URLSearchParams({ limit: "100", ...filter })}`)).data;
}

export function untilDeliveries(api, filter, count) {
  return until(async () => {
    const found = await deliveriesOf(api, filter);
    return found.length === count && found;
  });
}

export function recover(api, action, delivery_ids, request_id = crypto.randomUUID()) {
  return api.call("POST", "/v1/recoveries", { request_id, action, delivery_ids, confirm_duplicates: true });
}

/** Columns, indexes and tables, without the partitions, which follow from the data. */
export async function schemaOf(sql) {
  const rows = await sql`
    select c.relname, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull
    from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    where c.relnamespace = 'public'::regnamespace and not c.relispartition order by 1, 2`.values();
  return rows.map((row) => row.join(" "));
}
