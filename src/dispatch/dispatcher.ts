import type { App } from "../db/app.ts";
import { type Ledger, POLL_MS } from "../deliveries/ledger.ts";
import { createScheduler, inTurn, type Turn, type WithClaims } from "../deliveries/scheduler.ts";
import { flushNewRows } from "../deliveries/writes.ts";
import { type Stoppable, startJob } from "../platform/jobs.ts";
import { createAgenda, pollJob } from "./agenda.ts";
import { type Claim, claimDue } from "./claim.ts";
import { createCourier, type Envelopes, loadEnvelopes } from "./courier.ts";
import type { Resolve } from "./send.ts";
import { type Report, settle } from "./settle.ts";
import { dealTurns } from "./turns.ts";

/** `held` counts the request slots that it has taken. `clockOffsetMs` turns the database's time into this process's. */
type Round = { held: number; claims: Claim[]; envelopes?: Promise<Envelopes | undefined>; clockOffsetMs: number };

const MAX_BYTES_IN_FLIGHT = 32 * 1024 * 1024;
const LINGER_MS = 5;
const MAX_WORKSPACES_A_ROUND = 256;

/** One transaction settles the finished requests and claims more. None stays open during a request. */
export function startDispatcher(app: App, options: { resolve?: Resolve } = {}): Stoppable & { withClaims: WithClaims } {
  const carry = createCourier(app, options.resolve);
  const free = { requests: app.settings.concurrency, bytes: MAX_BYTES_IN_FLIGHT };
  const requests = new Set<Promise<void>>();
  const rounds = new Set<Promise<void>>();
  const reports = new Map<string, Report[]>();
  let stopping = false;
  let failing = false;

  const room = (): number => (stopping ? 0 : free.requests);

  function file(report: Report): void {
    const filed = reports.get(report.workspace_id);
    if (filed) filed.push(report);
    else reports.set(report.workspace_id, [report]);
  }

  async function runRequest(claim: Claim, round: Round): Promise<void> {
    const { destination, lease } = claim;
    const envelopes = await round.envelopes;
    const earlyMs = lease.started_ms + round.clockOffsetMs - performance.now();
    if (earlyMs > 0) await Bun.sleep(earlyMs);
    // A process that was held up must not start a request that could outlive its lease.
    const leaseLeftMs = lease.expires_ms + round.clockOffsetMs - performance.now();
    if (!envelopes || leaseLeftMs < destination.retry.timeout_seconds * 1000) return;
    const parts = await carry(claim, envelopes);
    file({ workspace_id: destination.workspace_id, destination_id: destination.id, lease_id: lease.id, parts });
  }

  /** A lane's requests tend to end together, and settling them in one round is worth a short wait for the last. */
  function launch(claims: Claim[], round: Round): void {
    let running = claims.length;
    let waiting: Timer | undefined;
    for (const claim of claims) {
      const askForRound = (): void => {
        clearTimeout(waiting);
        waiting = undefined;
        scheduler.mark(claim.destination.workspace_id);
        agenda.review();
      };
      free.bytes -= claim.bytes;
      const request = runRequest(claim, round)
        .catch((err: unknown) => app.log.error({ err }, "a request ended with no result"))
        .then(() => {
          requests.delete(request);
          free.requests += 1;
          free.bytes += claim.bytes;
          running -= 1;
          if (running === 0) askForRound();
          else waiting ??= setTimeout(askForRound, LINGER_MS);
        });
      requests.add(request);
    }
  }

  /** Rounds may run side by side, so each takes its slots before it claims. */
  function hold(round: Round, slots: number): void {
    free.requests += round.held - slots;
    round.held = slots;
  }

  async function claimFor(round: Round, ledger: Ledger): Promise<void> {
    round.clockOffsetMs = performance.now() - ledger.nowMs;
    const shares = dealTurns(ledger, room());
    hold(
      round,
      shares.reduce((sum, share) => sum + share.granted, 0),
    );
    const uncommitted: Envelopes = new Map(ledger.rows.events.map((event) => [event.id, event.envelope]));
    flushNewRows(ledger);
    round.claims = await claimDue(ledger, shares, free.bytes);
    hold(round, round.claims.length);
    round.envelopes = loadEnvelopes(app, round.claims, uncommitted).catch((err: unknown) => {
      app.log.warn({ err }, "envelopes could not be read; their leases will run out");
      return undefined;
    });
  }

  const withClaims: WithClaims = async (work) => {
    const round: Round = { held: 0, claims: [], clockOffsetMs: 0 };
    const { promise: ended, resolve: end } = Promise.withResolvers<void>();
    rounds.add(ended);
    try {
      const result = await work((ledger) => claimFor(round, ledger));
      for (const claims of Map.groupBy(round.claims, (claim) => claim.destination).values()) launch(claims, round);
      return result;
    } catch (error) {
      hold(round, 0);
      throw error;
    } finally {
      rounds.delete(ended);
      end();
      app.metrics.requestsInFlight.set(requests.size);
      agenda.review();
    }
  };

  async function serve(turn: Turn): Promise<boolean> {
    const finished = turn.workspaceIds.flatMap((id) => reports.get(id) ?? []);
    for (const id of turn.workspaceIds) reports.delete(id);
    if (finished.length === 0 && stopping) return true;
    const only = { destinationIds: [...new Set(finished.map((report) => report.destination_id))], withinMs: POLL_MS };
    try {
      await withClaims((claim) =>
        inTurn(app, turn, { only }, async (ledger) => {
          await settle(ledger, finished);
          await claim(ledger);
        }),
      );
      failing = false;
      return true;
    } catch (err) {
      if (!failing) app.log.warn({ err }, "a dispatch round failed");
      failing = true;
      // Recording a report twice is harmless, since its lease is gone by then. A stop waits for one more try only.
      if (stopping && turn.apart) reports.clear();
      else for (const report of finished) file(report);
      for (const id of turn.workspaceIds) if (reports.has(id)) scheduler.mark(id);
      return false;
    }
  }

  const scheduler = createScheduler(app, {
    sharedAtOnce: 2,
    pick: (ids) => ids.slice(0, MAX_WORKSPACES_A_ROUND),
    serve,
  });
  const agenda = createAgenda(room, scheduler.mark);
  app.wake = agenda.note;
  const poll = startJob(pollJob(app), app.log);
  return {
    // When slots are scarce, workspaces wait their turn for them.
    withClaims: (work) =>
      withClaims((claim) =>
        work(async (ledger) => (room() > app.settings.concurrency / 2 ? claim(ledger) : undefined)),
      ),
    async stop(): Promise<void> {
      stopping = true;
      agenda.close();
      // A round that had claimed before the stop still starts its requests.
      await Promise.all([poll.stop(), ...rounds]);
      await Promise.all(requests);
      await scheduler.idle();
    },
  };
}
