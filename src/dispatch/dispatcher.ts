import type { App } from "../db/app.ts";
import { transaction } from "../db/transaction.ts";
import { type Ledger, POLL_MS, withLedger } from "../deliveries/ledger.ts";
import { type Stoppable, startJob } from "../platform/jobs.ts";
import { createAgenda, pollJob } from "./agenda.ts";
import { type Claim, claimDue } from "./claim.ts";
import { createCourier, type Envelopes, loadEnvelopes, type Resolver } from "./courier.ts";
import { type Report, settle } from "./settle.ts";
import type { Capacity } from "./turns.ts";

/** `clockOffsetMs` turns the database's time into this process's monotonic one. */
type Round = { claims: Claim[]; envelopes: Promise<Envelopes | null>; clockOffsetMs: number };

const MAX_BYTES_IN_FLIGHT = 32 * 1024 * 1024;
const MAX_WORKSPACES_A_ROUND = 128;
const SETTLE_TRIES_WHEN_STOPPING = 3;

/** One transaction settles the finished requests and claims more. None stays open during a request. */
export function startDispatcher(app: App, options: { resolve?: Resolver } = {}): Stoppable {
  const carry = createCourier(app, options.resolve);
  const agenda = createAgenda();
  const free: Capacity = { requests: app.settings.concurrency, bytes: MAX_BYTES_IN_FLIGHT };
  const reports: Report[] = [];
  let stopping = false;
  let rouse = (): void => {};

  const canClaim = (): boolean => !stopping && free.requests > 0;
  const inFlight = (): number => app.settings.concurrency - free.requests;

  async function runRequest(claim: Claim, round: Round): Promise<void> {
    const { destination, lease } = claim;
    const envelopes = await round.envelopes;
    const earlyMs = lease.started_ms + round.clockOffsetMs - performance.now();
    if (earlyMs > 0) await Bun.sleep(earlyMs);
    // A process that was held up must not start a request that could outlive its lease.
    const leaseLeftMs = lease.expires_ms + round.clockOffsetMs - performance.now();
    if (!envelopes || leaseLeftMs < destination.retry.timeout_seconds * 1000) return;
    const parts = await carry(claim, envelopes);
    reports.push({ workspace_id: destination.workspace_id, destination_id: destination.id, lease_id: lease.id, parts });
  }

  function launch(claim: Claim, round: Round): void {
    free.requests -= 1;
    free.bytes -= claim.bytes;
    void runRequest(claim, round)
      .catch((err: unknown) => app.log.error({ err }, "a request ended with no result"))
      .finally(() => {
        free.requests += 1;
        free.bytes += claim.bytes;
        rouse();
      });
  }

  async function settleAndClaim(ledger: Ledger, finished: Report[]): Promise<Round> {
    const clockOffsetMs = performance.now() - ledger.nowMs;
    await settle(ledger, finished);
    const claims = canClaim() ? await claimDue(ledger, free) : [];
    const envelopes = (claims.length > 0 ? loadEnvelopes(app, claims) : Promise.resolve(null)).catch((err: unknown) => {
      app.log.warn({ err }, "envelopes could not be read; their leases will run out");
      return null;
    });
    return { claims, envelopes, clockOffsetMs };
  }

  async function runRound(due: string[]): Promise<void> {
    const finished = reports.slice();
    const workspaceIds = [...new Set([...due, ...finished.map((report) => report.workspace_id)])];
    const request = { workspaceIds, readyWithinMs: POLL_MS };
    const round = await transaction(
      app.db,
      (tx) => withLedger(app, tx, request, (ledger) => settleAndClaim(ledger, finished)),
      { byIndex: true },
    );
    reports.splice(0, finished.length);
    for (const claim of round.claims) launch(claim, round);
  }

  async function rest(): Promise<void> {
    const waitMs = canClaim() ? agenda.nextInMs() : Infinity;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = waitMs === Infinity ? undefined : setTimeout(resolve, Math.max(0, Math.ceil(waitMs)));
    rouse = resolve;
    await promise;
    clearTimeout(timer);
    // Whatever else finished in this turn of the event loop joins the round.
    await new Promise(setImmediate);
  }

  async function loop(): Promise<void> {
    let failures = 0;
    while (!stopping || inFlight() > 0 || (reports.length > 0 && failures < SETTLE_TRIES_WHEN_STOPPING)) {
      app.metrics.requestsInFlight.set(inFlight());
      const due = canClaim() ? agenda.takeDue(Math.min(free.requests, MAX_WORKSPACES_A_ROUND)) : [];
      if (due.length === 0 && reports.length === 0) {
        await rest();
        continue;
      }
      try {
        await runRound(due);
        failures = 0;
      } catch (err) {
        // The reports stay: recording one twice is harmless, since its lease is gone by then.
        if (failures === 0) app.log.warn({ err }, "a dispatch round failed");
        failures += 1;
        await Bun.sleep(POLL_MS);
      }
    }
  }

  app.wake = (workspaceId, delayMs): void => {
    agenda.note(workspaceId, delayMs);
    rouse();
  };
  const poll = startJob(pollJob(app), app.log);
  const running = loop();
  return {
    async stop(): Promise<void> {
      stopping = true;
      rouse();
      await Promise.all([poll.stop(), running]);
    },
  };
}
