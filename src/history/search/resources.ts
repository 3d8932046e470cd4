import { sql } from "drizzle-orm";
import * as v from "valibot";
import { uuid } from "../../platform/input.ts";
import { eventWithId } from "../log.ts";
import type { Snapshot } from "../snapshot.ts";
import * as streams from "./index-scans.ts";
import type { Selection } from "./selection.ts";

/** Whether a resource ID may be a device's, and so that of readings. Envelopes write it in lower case. */
export function mayBeDevice(resourceId: string): boolean {
  return v.is(uuid, resourceId) && resourceId === resourceId.toLowerCase();
}

/** Of the deliveries that have rows. A row does not hold the resource, so it is found through its event. */
export function byResource({ workspaceId, log }: Snapshot, resourceId: string): Partial<Selection> {
  const event = eventWithId(
    sql`${log.workspace}::int`,
    sql`${log.era}::int`,
    sql`(left(d.id::text, 34) || '00')::uuid`,
  );
  const isPublished = sql`(select resource_id from ${event} as e) = ${resourceId}`;
  const published = streams.ofResource(workspaceId, log.workspace, resourceId);
  if (!mayBeDevice(resourceId)) return { where: [isPublished], streams: [published] };
  return {
    where: [sql`case when d.protocol = 'secure-v2' then d.device_id = ${resourceId} else ${isPublished} end`],
    streams: [streams.together(published, streams.ofReadings(resourceId))],
  };
}
