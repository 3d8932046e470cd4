const DAY_MS = 86_400_000;
const SPAN_MS = 6 * DAY_MS;
const RARE_ROWS = 20;
const WAITING_ROWS = 200;
const RULE = { key: "n", operator: ">", value: 0 };

const deviceId = (n) => `00000000-0000-4000-8000-${String(n).padStart(12, "0")}`;

/**
 * Fills a new workspace with six days of history by SQL, one delivery an event: a tenth failed, a twentieth skipped,
 * the newest 200 waiting, and the oldest 20 rare in every way. Gives a common, a rare and an absent value of each filter.
 */
export async function loadHistory(waybill, rows) {
  const { sql } = waybill;
  const workspace = await waybill.createWorkspace();
  const ids = [];
  for (let n = 0; n < 10; n++) {
    // The server has no worker, so nothing is ever sent there.
    ids.push((await workspace.createDestination({ url: `http://127.0.0.1:9/${n}` }, { rule: RULE })).id);
  }
  const [rareDestination, absentDestination, ...common] = ids;
  const endMs = Date.now() - 60_000;
  const stepMs = SPAN_MS / rows;

  await sql.begin(async (tx) => {
    await tx.unsafe(`create temporary view made as
      select *, (key || '0000')::uuid as event_id, (key || '0001')::uuid as id, '${workspace.id}'::uuid as workspace_id,
        to_timestamp(ms / 1000.0) as at,
        case when rare then '${rareDestination}' else ('{${common}}'::uuid[])[1 + n % 7] end as destination_id,
        case when rare then '${deviceId(1000)}' when protocol = 'secure-v2' then
          ('00000000-0000-4000-8000-' || lpad((n % 101)::text, 12, '0'))::uuid end as device_id,
        case protocol when 'system' then 'device.offline' when 'http' then 'order.paid' else 'telemetry.received' end as type,
        case protocol when 'system' then 'rare' when 'http' then 'order-' || n % 11 end as correlation_id,
        case when rare then 9 when status in ('skipped', 'pending') then 0 when status = 'failed' then 3 else 1 end as attempts,
        case when rare then 'dns' when status = 'failed' then 'timeout' end as error_category
      from generate_series(0, ${rows - 1}) n,
        lateral (select n < ${RARE_ROWS} as rare, (${endMs - SPAN_MS} + n * ${stepMs}::float8)::bigint as ms) a,
        lateral (select lpad(to_hex(ms), 12, '0') || '70008000' || lpad(to_hex(n), 8, '0') as key,
          case when rare then 'system' when n % 3 = 0 then 'http' else 'secure-v2' end as protocol,
          case when rare then 'cancelled' when n >= ${rows - WAITING_ROWS} then 'pending' when n % 10 = 0 then 'failed'
            when n % 20 = 1 then 'skipped' else 'delivered' end as status) b`);
    await tx`insert into events (workspace_id, id, device_id, protocol, type, correlation_id)
      select workspace_id, event_id, device_id, protocol, type, correlation_id from made`;
    await tx`insert into payloads select workspace_id, event_id, '{"payload":{"n":1}}' from made`;
    await tx`insert into deliveries (workspace_id, id, destination_id, device_id, finished_at, attempt_count, status,
        error_category, terminal_reason, protocol, event_type, correlation_id, rendering, skipped_by, mac)
      select workspace_id, id, destination_id, device_id, case when status <> 'pending' then at end, attempts, status,
        error_category, case when status = 'failed' then 'attempt_limit' end, protocol, type, correlation_id, 'json',
        case when status = 'skipped' then ${JSON.stringify(RULE)} end, ''
      from made`;
    await tx`insert into attempts (workspace_id, delivery_id, started_at, number, cycle, outcome, error_category)
      select workspace_id, id, at, number, 1, case when status = 'delivered' then 'delivered' else 'retry' end, error_category
      from made, generate_series(1, attempts) number`;
    await tx`insert into queue (workspace_id, delivery_id, destination_id, due_ms, envelope_bytes, rendering, mac)
      select workspace_id, id, destination_id, ms, 19, 'json', '' from made where status = 'pending'`;
    await tx`update lanes set (backlog, due_ms) = (select count(*), min(due_ms) from queue where destination_id = lanes.destination_id)`;
    await tx`insert into destination_minutes (workspace_id, destination_id, minute_ms, queued)
      select workspace_id, destination_id, ms - ms % 60000, count(*) from made where ms > ${endMs - DAY_MS} group by 1, 2, 3`;
    await tx`update workspace_state set backlog = ${WAITING_ROWS} where workspace_id = ${workspace.id}`;
    await tx`drop view made`;
  });

  const [traced] =
    await sql`select id, destination_id from deliveries where status = 'failed' and protocol = 'secure-v2' limit 1`;
  const mac = waybill.app.keyring.deliveryMac(workspace.id, traced.destination_id, traced.id, '{"payload":{"n":1}}');
  await sql`update deliveries set mac = decode(${mac}, 'hex') where workspace_id = ${workspace.id} and id = ${traced.id}`;
  const eventId = `${traced.id.slice(0, 34)}00`;
  const time = (share) => new Date(endMs - SPAN_MS + Math.floor(share * SPAN_MS)).toISOString();
  const filters = {
    device_id: { common: deviceId(1), rare: deviceId(1000), absent: deviceId(1001) },
    destination_id: { common: common[0], rare: rareDestination, absent: absentDestination },
    event_id: { rare: eventId, absent: deviceId(100) },
    status: {
      common: "delivered",
      failed: "failed",
      skipped: "skipped",
      waiting: "pending",
      rare: "cancelled",
      absent: "delivering",
    },
    error_category: { common: "timeout", rare: "dns", absent: "tls" },
    from: { common: time(0.5), rare: time(1 - RARE_ROWS / rows), absent: time(2) },
    to: { common: time(0.5), rare: time(RARE_ROWS / rows), absent: time(-1) },
    min_attempts: { common: "1", failed: "2", rare: "4", absent: "10" },
    max_attempts: { common: "1", rare: "0" },
    protocol: { common: "secure-v2", published: "http", rare: "system" },
    event_type: { common: "telemetry.received", published: "order.paid", rare: "device.offline", absent: "order.lost" },
    correlation_id: { common: "order-1", frame: eventId, rare: "rare", absent: "absent" },
  };
  return { workspace, filters, traced };
}
