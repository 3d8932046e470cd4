import type { App } from "../../app.ts";
import type { Job } from "../../platform/jobs.ts";
import { failExpiredQueue } from "./expired-queue.ts";
import { expiring } from "./history.ts";
import { HISTORY, PAYLOADS, REQUESTS } from "./key-ranges.ts";
import { deleteLeftovers } from "./leftovers.ts";
import { passJob } from "./pass.ts";
import { purgeDeletedWorkspaces } from "./purge.ts";
import { expiringReadings } from "./readings.ts";

/** The limit on recovery actions counts those of the last minute. */
const REQUESTS_KEPT_AT_LEAST_MS = 60_000;

export function retentionJobs(app: App): Job[] {
  const payloadMs = app.settings.payloadRetentionSeconds * 1000;
  const historyMs = app.settings.historyRetentionSeconds * 1000;
  const everyMs = Math.min(5000, payloadMs / 2);
  return [
    passJob("expired queue", everyMs, () => failExpiredQueue(app)),
    passJob("payloads", everyMs, expiring(app, PAYLOADS, payloadMs)),
    passJob("history", everyMs, expiring(app, HISTORY, historyMs, { finishedOnly: true })),
    passJob("readings", everyMs, expiringReadings(app)),
    passJob("recovery requests", 60_000, expiring(app, REQUESTS, Math.max(historyMs, REQUESTS_KEPT_AT_LEAST_MS))),
    passJob("leftovers", 60_000, () => deleteLeftovers(app)),
    passJob("deleted workspaces", 1000, () => purgeDeletedWorkspaces(app)),
  ];
}
