import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import type { Job } from "../../platform/jobs.ts";
import { MINUTE_MS } from "../../platform/time.ts";
import { dropExpiredPayloads, dropExpiredPeriods } from "./drop.ts";
import { failExpiredQueue } from "./expired-queue.ts";
import { expiring } from "./history.ts";
import { advanceHorizons, type Horizons, isUpgrading } from "./horizons.ts";
import { HISTORY, REQUESTS, RESPONSES } from "./key-ranges.ts";
import { deleteLeftovers } from "./leftovers.ts";
import { advanceOwnHorizons, deleteResponsesByOwnTerm } from "./own-terms.ts";
import { type Pass, passJob } from "./pass.ts";
import { openPeriodIfDue, sealClosedPeriods } from "./periods.ts";
import { purgeDeletedWorkspaces } from "./purge.ts";
import { expiringReadings } from "./readings.ts";
import { clearExpiredRecords } from "./records.ts";
import { trimHistory, trimPayloads } from "./trim.ts";
import { deleteUnreferenced } from "./unreferenced.ts";

/** The limit on recovery actions counts those of the last minute. */
const REQUESTS_KEPT_AT_LEAST_MS = MINUTE_MS;

/** In an order in which one pass of each removes all that has expired. */
export function retentionJobs(app: App): Job[] {
  const payloadMs = app.settings.payloadRetentionSeconds * 1000;
  const historyMs = app.settings.historyRetentionSeconds * 1000;
  const everyMs = Math.min(5000, payloadMs / 2);
  const restMs = Math.min(MINUTE_MS, payloadMs / 40);
  let trustedMs: number | undefined;

  const horizons: Job = {
    name: "retention horizons",
    everyMs,
    async run(): Promise<boolean> {
      ({ trustedMs } = await advanceHorizons(app));
      return false;
    },
  };

  /** For a pass that looks at every workspace. Its rest is in trusted time, so a clock that has moved ends it. */
  function restingJob(name: string, forMs: number, begin: () => Pass): Job {
    let beganMs = Number.NEGATIVE_INFINITY;
    return passJob(name, everyMs, async function* (): Pass {
      const nowMs = trustedMs ?? (await trustedNowMs(app.db));
      if (Math.abs(nowMs - beganMs) < forMs) return;
      yield* begin();
      beganMs = nowMs;
    });
  }

  const removing = (...steps: ((app: App, horizons: Horizons) => Pass)[]) =>
    async function* (): Pass {
      if (await isUpgrading(app)) return;
      await sealClosedPeriods(app);
      for (const step of steps) yield* step(app, await advanceHorizons(app));
    };

  const payloadsBeforeMs = async (): Promise<number> => (await advanceHorizons(app)).payloads_before_ms;
  const historyBeforeMs = async (): Promise<number> => (await advanceHorizons(app)).history_before_ms;
  const requestsBeforeMs = async (): Promise<number> =>
    (await trustedNowMs(app.db)) - Math.max(historyMs, REQUESTS_KEPT_AT_LEAST_MS) + 1;

  return [
    horizons,
    restingJob("periods", restMs, async function* (): Pass {
      await openPeriodIfDue(app);
      yield;
    }),
    passJob("expired queue", everyMs, () => failExpiredQueue(app)),
    restingJob("workspaces' payload terms", restMs, async function* (): Pass {
      yield* advanceOwnHorizons(app);
      yield* deleteResponsesByOwnTerm(app);
    }),
    restingJob("payloads", restMs, removing(dropExpiredPayloads, trimPayloads)),
    restingJob("responses", restMs, expiring(app, RESPONSES, payloadMs, payloadsBeforeMs)),
    restingJob("log", restMs, removing(dropExpiredPeriods, trimHistory)),
    restingJob("history", restMs, expiring(app, HISTORY, historyMs, historyBeforeMs, { finishedOnly: true })),
    restingJob("records", restMs, () => clearExpiredRecords(app)),
    restingJob("readings", restMs, expiringReadings(app)),
    restingJob("recovery requests", MINUTE_MS, expiring(app, REQUESTS, historyMs, requestsBeforeMs)),
    restingJob("leftovers", MINUTE_MS, () => deleteLeftovers(app)),
    restingJob("unreferenced rows", 10 * restMs, () => deleteUnreferenced(app)),
    passJob("deleted workspaces", 1000, () => purgeDeletedWorkspaces(app)),
  ];
}
