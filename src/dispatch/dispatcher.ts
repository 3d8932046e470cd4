import type { App } from "../db/app.ts";
import { type Ledger, POLL_MS } from "../deliveries/ledger.ts";
import { createScheduler, inTurn, type Turn, type WithClaims } from "../deliveries/scheduler.ts";
import { flushNewRows } from "../deliveries/writes.ts";
import { type Stoppable, startJob } from "../platform/jobs.ts";
import { createAgenda, pollJob } from "./agenda.ts";
import { claimDue } from "./claim.ts";
import { type Envelopes, loadEnvelopes } from "./courier.ts";
import { type Claimed, createFlights } from "./flights.ts";
import type { Resolve } from "./send.ts";
import { type Report, settle } from "./settle.ts";
import { createSlots } from "./slots.ts";
import { dealTurns } from "./turns.ts";

/** `held` counts the slots that it has taken. */
type Round = { held: number; claimed?: Claimed };

const MAX_WORKSPACES_A_ROUND = 256;

/** One transaction settles the finished requests and claims more. None stays open during a request. */
export function startDispatcher(app: App, options: { resolve?: Resolve } = {}): Stoppable & { withClaims: WithClaims } {
  const slots = createSlots(app.settings.concurrency);
  const rounds = new Set<Promise<void>>();
  const reports = new Map<string, Report[]>();
  let stopping = false;
  let failing = false;

  function file(report: Report): void {
    const filed = reports.get(report.workspace_id);
    if (filed) filed.push(report);
    else reports.set(report.workspace_id, [report]);
  }

  /** Rounds may run side by side, so each takes its slots before it claims. */
  function hold(round: Round, count: number): void {
    slots.giveBack(round.held);
    slots.take(count);
    round.held = count;
  }

  async function claimFor(round: Round, ledger: Ledger): Promise<void> {
    const clockOffsetMs = performance.now() - ledger.nowMs;
    const shares = dealTurns(ledger, slots.free());
    for (const { lane } of shares) agenda.served(lane.workspace_id);
    hold(
      round,
      shares.reduce((sum, share) => sum + share.granted, 0),
    );
    const uncommitted: Envelopes = new Map(ledger.rows.events.map((event) => [event.id, event.envelope]));
    flushNewRows(ledger);
    const claims = await claimDue(ledger, shares, flights.freeBytes());
    hold(round, claims.length);
    round.claimed = { claims, envelopes: loadEnvelopes(app, claims, uncommitted), clockOffsetMs };
  }

  const withClaims: WithClaims = async (work) => {
    const round: Round = { held: 0 };
    const { promise: ended, resolve: end } = Promise.withResolvers<void>();
    rounds.add(ended);
    try {
      const result = await work((ledger) => claimFor(round, ledger));
      if (round.claimed) flights.launch(round.claimed);
      return result;
    } catch (error) {
      hold(round, 0);
      throw error;
    } finally {
      rounds.delete(ended);
      end();
      app.metrics.requestsInFlight.set(flights.count());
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
          // Slots that have come free go to those who wait, before this round can take them.
          agenda.handOn();
          slots.stopKeeping(turn.workspaceIds);
          await claim(ledger);
        }),
      );
      failing = false;
      return true;
    } catch (err) {
      if (!failing) app.log.warn({ err }, "a dispatch round failed");
      failing = true;
      slots.stopKeeping(turn.workspaceIds);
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
  const agenda = createAgenda(slots.free, (workspaceId) => {
    // One that is set apart may be blocked for long, and its slot would lie idle meanwhile.
    if (!scheduler.isApart(workspaceId)) slots.keepFor(workspaceId);
    scheduler.mark(workspaceId);
  });
  const flights = createFlights(app, {
    slots,
    resolve: options.resolve,
    onReport: file,
    onEnded(workspaceId: string): void {
      scheduler.mark(workspaceId);
      agenda.review();
    },
  });
  app.wake = agenda.note;
  const poll = startJob(pollJob(app), app.log);
  return {
    // When slots are scarce, workspaces wait their turn for them.
    withClaims: (work) =>
      withClaims((claim) =>
        work(async (ledger) => (slots.free() > app.settings.concurrency / 2 ? claim(ledger) : undefined)),
      ),
    async stop(): Promise<void> {
      stopping = true;
      slots.close();
      agenda.close();
      // A round that had claimed before the stop still starts its requests.
      await Promise.all([poll.stop(), ...rounds]);
      await flights.stop();
      await scheduler.idle();
    },
  };
}
