import { type App, perApp } from "../app.ts";
import { transaction } from "../db/transaction.ts";
import { type Ledger, withLedger } from "./ledger.ts";
import type { LockRequest } from "./lock.ts";

/** The workspaces of one transaction, and whether it is one that has been set apart. */
export type Turn = { workspaceIds: string[]; apart: boolean };

/** Runs a transaction that may claim with its ledger, and starts those requests once it has committed. */
export type WithClaims = <Result>(
  work: (claim: (ledger: Ledger) => Promise<void>) => Promise<Result>,
) => Promise<Result>;

export type Scheduler = {
  /** Says that a workspace has work. It is forgotten once its turn begins. */
  mark(workspaceId: string): void;
  isApart(workspaceId: string): boolean;
  /** Resolves when no workspace is marked or being served. */
  idle(): Promise<void>;
};

type Options = {
  sharedAtOnce: number;
  /** Chooses from the marked workspaces those that share the next transaction. Beside another, it may choose none. */
  pick(workspaceIds: string[], besideAnother: boolean): string[];
  /** Resolves to whether the transaction committed, and never rejects. */
  serve(turn: Turn): Promise<boolean>;
};

/** What one scheduler shows the process's others. `owed` are workspaces that it waited for while another had them. */
type Peer = { sharing: Set<string>; owed: Set<string>; wants(workspaceId: string): boolean; plan(): void };

const peersOf = perApp((): Peer[] => []);

const APART_AT_ONCE = 3;
const REST_AFTER_FAILURE_MS = 250;
const SHARED_LOCK_TIMEOUT = "1s";

/** A turn's transaction. One that is shared gives up on a lock early, since the others are waiting with it. */
export function inTurn<Result>(
  app: App,
  { workspaceIds, apart }: Turn,
  request: Omit<LockRequest, "workspaceIds">,
  work: (ledger: Ledger, alongside: unknown[]) => Promise<Result>,
): Promise<Result> {
  const options = { byIndex: true, lockTimeout: apart ? undefined : SHARED_LOCK_TIMEOUT };
  return transaction(app.hotDb, (tx) => withLedger(app, tx, { ...request, workspaceIds }, work), options);
}

/**
 * Serves many workspaces in one transaction, and no workspace in two at once. What is marked during one turn forms the
 * next, so an idle process adds no delay. After a failure each of the turn's workspaces is served apart until it
 * succeeds, so one that is blocked or broken holds up no other.
 */
export function createScheduler(app: App, { sharedAtOnce, pick, serve }: Options): Scheduler {
  const marked = new Set<string>();
  const busy = new Set<string>();
  const setApart = new Set<string>();
  const running = { shared: 0, apart: 0 };
  const waitingForIdle: (() => void)[] = [];
  const wants = (id: string): boolean => marked.has(id) && !setApart.has(id);
  const self: Peer = { sharing: new Set(), owed: new Set(), wants, plan };
  const peers = peersOf(app);
  peers.push(self);
  let planned = false;

  // Waiting here is better than at the lock, where the turn's other workspaces would wait too.
  const isFree = (id: string): boolean =>
    wants(id) && peers.every((peer) => !peer.sharing.has(id) && (peer === self || !peer.owed.has(id)));

  async function run(turn: Turn): Promise<void> {
    const kind = turn.apart ? "apart" : "shared";
    running[kind] += 1;
    for (const id of turn.workspaceIds) {
      marked.delete(id);
      busy.add(id);
      if (!turn.apart) self.sharing.add(id);
    }
    const committed = await serve(turn);
    running[kind] -= 1;
    if (!committed && turn.apart) {
      plan();
      await Bun.sleep(REST_AFTER_FAILURE_MS);
    }
    for (const id of turn.workspaceIds) {
      busy.delete(id);
      self.sharing.delete(id);
      if (committed) setApart.delete(id);
      else setApart.add(id);
      self.owed.delete(id);
      for (const peer of peers) if (peer !== self && !turn.apart && peer.wants(id)) peer.owed.add(id);
    }
    for (const peer of peers) peer.plan();
  }

  function startTurns(): void {
    planned = false;
    for (const id of setApart) {
      if (running.apart < APART_AT_ONCE && marked.has(id) && !busy.has(id))
        void run({ workspaceIds: [id], apart: true });
    }
    while (running.shared < sharedAtOnce) {
      const free = [...marked].filter(isFree);
      const workspaceIds = pick(free, running.shared > 0);
      if (workspaceIds.length === 0) break;
      void run({ workspaceIds, apart: false });
    }
    if (marked.size + busy.size === 0) for (const resolve of waitingForIdle.splice(0)) resolve();
  }

  // Deferred, so that whatever else comes in this turn of the event loop joins in.
  function plan(): void {
    if (!planned) setImmediate(startTurns);
    planned = true;
  }

  return {
    mark(workspaceId: string): void {
      marked.add(workspaceId);
      if (!busy.has(workspaceId) && (running.shared < sharedAtOnce || setApart.has(workspaceId))) plan();
    },
    isApart: (workspaceId: string): boolean => setApart.has(workspaceId),
    idle: (): Promise<void> =>
      new Promise((resolve) => {
        waitingForIdle.push(resolve);
        plan();
      }),
  };
}
