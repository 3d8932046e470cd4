import { and, eq, sql } from "drizzle-orm";
import type { App } from "../db/app.ts";
import type { Destination } from "../db/tables/destinations.ts";
import { devices } from "../db/tables/fleet.ts";
import { READING_TYPE } from "../deliveries/event.ts";
import type { Lane } from "../deliveries/ledger.ts";
import { typeMatches } from "../deliveries/routing.ts";

export const WARNING_CODES = ["above_workspace_limit", "duplicate_url", "below_expected_rate"] as const;

/** Something that was saved as asked, but is probably not what was meant. */
export type Warning = { code: (typeof WARNING_CODES)[number]; field: string; message: string };

const rounded = (rate: number): number => Number(rate.toPrecision(4));

function aboveWorkspace({ destination, workspace }: Lane): Warning[] {
  return (["concurrency", "rate_per_second"] as const)
    .filter((limit) => destination.limits[limit] > workspace[limit])
    .map((limit) => ({
      code: "above_workspace_limit",
      field: `limits.${limit}`,
      message: `The workspace's ${limit} is ${workspace[limit]}, so ${destination.limits[limit]} won't be reached. Its operator can raise it.`,
    }));
}

function duplicates({ destination, workspace }: Lane): Warning[] {
  const { href } = new URL(destination.url);
  return [...workspace.lanes.values()]
    .map((lane) => lane.destination)
    .filter((other) => other.id !== destination.id && !other.removed_at && new URL(other.url).href === href)
    .map((other) => ({
      code: "duplicate_url",
      field: "url",
      message: `"${other.name}" has the same URL. An event that matches both is sent there twice.`,
    }));
}

async function expectedReadingsPerSecond(app: App, { workspace_id, device_id }: Destination): Promise<number> {
  const scope = device_id ? eq(devices.id, device_id) : undefined;
  const [row] = await app.db
    .select({ rate: sql<number | null>`sum(1 / ${devices.expected_interval_seconds}::float8)` })
    .from(devices)
    .where(and(eq(devices.workspace_id, workspace_id), devices.enabled, scope));
  return row?.rate ?? 0;
}

async function belowExpectedRate(app: App, { destination, workspace }: Lane): Promise<Warning[]> {
  if (!typeMatches(destination.event_types, READING_TYPE)) return [];
  const expected = rounded(await expectedReadingsPerSecond(app, destination));
  const requests = Math.min(destination.limits.rate_per_second, workspace.rate_per_second);
  const possible = rounded(requests * destination.batch.max_events);
  if (expected <= possible) return [];
  const message =
    `The devices' expected intervals imply ${expected} readings a second, and these limits let ${possible} leave` +
    `${destination.rule ? " of those that the rule passes" : ""}. Raise the rate, or batch.max_events.`;
  return [{ code: "below_expected_rate", field: "limits.rate_per_second", message }];
}

/** `lane` is as a finished transaction left it: summing up a large fleet takes too long to do under the lock. */
export async function warningsAbout(app: App, lane: Lane): Promise<Warning[]> {
  return [...aboveWorkspace(lane), ...duplicates(lane), ...(await belowExpectedRate(app, lane))];
}
