import { and, desc, eq, getTableColumns, gte, isNotNull, isNull, lt, not, or, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../../accounts/actor.ts";
import { authorizedTransaction } from "../../accounts/authorized-transaction.ts";
import type { App } from "../../app.ts";
import type { Queries } from "../../db/connection.ts";
import { ALARM_REASONS, alarmRules, alarms, IS_DRAWN_OUT } from "../../db/tables/cell/alarms.ts";
import { devices } from "../../db/tables/cell/fleet.ts";
import type { Rule } from "../../db/tables/rules.ts";
import { firstIdAt } from "../../events/ids.ts";
import { parseTags, TagPairs, type Tags } from "../../events/tags.ts";
import { conflict, found } from "../../platform/errors.ts";
import { omissible, text, time, uuid } from "../../platform/input.ts";
import { type Page, paging, toPage } from "../../platform/paging.ts";
import { DAY_MS } from "../../platform/time.ts";
import { hasPair } from "../selection.ts";
import { readOpenAlarms } from "./lifecycle.ts";
import { whereRule } from "./review.ts";
import { ALARM_STATES, type AlarmView, viewOf } from "./view.ts";

export const AlarmQuery = v.strictObject({
  state: v.optional(v.picklist(ALARM_STATES)),
  acknowledged: v.optional(v.picklist(["true", "false"])),
  reason: v.optional(v.picklist(ALARM_REASONS)),
  rule_id: v.optional(uuid),
  device_id: v.optional(uuid),
  tag: v.optional(TagPairs),
  from: v.optional(v.pipe(time, v.description("Alarms whose excursion had not ended by this time."))),
  to: v.optional(v.pipe(time, v.description("Alarms whose excursion began before this time."))),
  ...paging(uuid),
});
export type AlarmQuery = v.InferOutput<typeof AlarmQuery>;

export const Acknowledgement = v.strictObject({ note: omissible(text(2000)) });
export type Acknowledgement = v.InferOutput<typeof Acknowledgement>;

/** With its device's present name and tags. The name is null once the device is deleted. */
export type Alarm = AlarmView & { device_name: string | null; device_tags: Tags };

async function selectAlarms(db: Queries, actor: Actor, which: SQL | undefined, limit: number): Promise<Alarm[]> {
  const rows = await db
    .select({ ...getTableColumns(alarms), device_name: devices.name, tags: devices.tags })
    .from(alarms)
    .leftJoin(devices, and(eq(devices.workspace_id, alarms.workspace_id), eq(devices.id, alarms.device_id)))
    .where(and(eq(alarms.workspace_id, actor.workspace_id), which))
    .orderBy(desc(alarms.id))
    .limit(limit);
  return rows.map((row) => ({ ...viewOf(row), device_name: row.device_name, device_tags: parseTags(row.tags) }));
}

/** Where alarms that overlap a period can be, as disjoint parts that each have an index. */
function partsFor({ from, to }: AlarmQuery): (SQL | undefined)[] {
  const raisedNear = and(
    from && gte(alarms.id, firstIdAt(from.getTime() - DAY_MS)),
    to && lt(alarms.id, firstIdAt(to.getTime() + DAY_MS)),
  );
  return raisedNear ? [raisedNear, and(IS_DRAWN_OUT, not(raisedNear))] : [undefined];
}

/** Newest first. */
export async function listAlarms(app: App, actor: Actor, query: AlarmQuery): Promise<Page<Alarm>> {
  requireRole(actor, "fleet_view");
  const { state, acknowledged, reason, rule_id, device_id, tag = [], from, to, cursor, limit } = query;
  const which = and(
    state && (state === "open" ? isNull : isNotNull)(alarms.cleared_ms),
    acknowledged && (acknowledged === "true" ? isNotNull : isNull)(alarms.acknowledged_ms),
    reason && eq(alarms.reason, reason),
    rule_id ? eq(alarms.rule_id, rule_id) : undefined,
    device_id ? eq(alarms.device_id, device_id) : undefined,
    ...tag.map((pair) => hasPair(actor.workspace_id, pair)),
    from && or(isNull(alarms.ended_ms), gte(alarms.ended_ms, from.getTime())),
    to && lt(alarms.started_ms, to.getTime()),
    cursor ? lt(alarms.id, cursor) : undefined,
  );
  const parts = await Promise.all(
    partsFor(query).map((part) => selectAlarms(app.db, actor, and(which, part), limit + 1)),
  );
  const newestFirst = parts.flat().sort((a, b) => (a.id < b.id ? 1 : -1));
  return toPage(newestFirst, limit, (alarm) => alarm.id);
}

export async function getAlarm(app: App, actor: Actor, id: string): Promise<Alarm> {
  requireRole(actor, "fleet_view");
  return found(await selectAlarms(app.db, actor, eq(alarms.id, id), 1), "alarm");
}

/** The `when` of the alarm's rule as it is now, unless the rule is deleted. A technician may read this much of it. */
export async function conditionOf(app: App, actor: Actor, { rule_id }: Alarm): Promise<Rule | undefined> {
  requireRole(actor, "fleet_view");
  const [rule] = await app.db
    .select({ when: alarmRules.when })
    .from(alarmRules)
    .where(whereRule(actor.workspace_id, rule_id));
  return rule?.when;
}

export async function countOpenAlarms(app: App, actor: Actor): Promise<{ open: number; unacknowledged: number }> {
  requireRole(actor, "fleet_view");
  const counts = await app.db
    .select({
      open: sql<number>`count(*)::int`,
      unacknowledged: sql<number>`(count(*) - count(${alarms.acknowledged_ms}))::int`,
    })
    .from(alarms)
    .where(and(eq(alarms.workspace_id, actor.workspace_id), isNull(alarms.cleared_ms)));
  return found(counts, "workspace");
}

/** For a page of devices, in one look-up by index. By device ID. */
export async function openAlarmsOf(
  db: Queries,
  workspaceId: string,
  deviceIds: string[],
): Promise<Map<string, AlarmView[]>> {
  const open = await readOpenAlarms(db, workspaceId, deviceIds);
  return new Map([...open].map(([deviceId, rows]) => [deviceId, rows.map(viewOf)]));
}

/** Ends the reminders. The first acknowledgement stands: a later one can only add a note where there is none. */
export function acknowledgeAlarm(app: App, actor: Actor, id: string, { note }: Acknowledgement): Promise<Alarm> {
  return authorizedTransaction(app, actor, "technician", async ({ tx, ledger, audit }) => {
    const read = async (): Promise<Alarm> => found(await selectAlarms(tx, actor, eq(alarms.id, id), 1), "alarm");
    const before = await read();
    const { acknowledgement: first, rule_id, rule_name, device_id } = before;
    if (first && (note === undefined || note === first.note)) return before;
    if (first?.note) throw conflict(`${first.by} has already acknowledged this alarm, with another note.`);
    await tx
      .update(alarms)
      .set(first ? { note } : { note, acknowledged_ms: ledger.stampMs, acknowledged_by: actor.label, remind_ms: null })
      .where(and(eq(alarms.workspace_id, actor.workspace_id), eq(alarms.id, id)));
    audit("alarm.acknowledged", { type: "alarm", id }, { rule_id, rule_name, device_id });
    return read();
  });
}
