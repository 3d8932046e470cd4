import { until } from "../support/until.ts";

/** Starts `call` while another transaction holds what `change` wrote, and commits that once the call waits for it. */
export async function overtaken({ sql }, call, change) {
  const { started } = await sql.begin(async (tx) => {
    await change(tx);
    const [{ pid }] = await tx`select pg_backend_pid() as pid`;
    const started = call();
    await until(async () => (await sql`select from pg_stat_activity where ${pid} = any(pg_blocking_pids(pid))`).length);
    return { started };
  });
  return started;
}
