import { type App, perApp } from "../app.ts";
import type { Database } from "../db/connection.ts";
import { transaction } from "../db/transaction.ts";
import { type Ledger, withLedger } from "./ledger.ts";
import type { LockRequest } from "./lock.ts";

/** The workspaces of one transaction, and whether it is a single workspace that is isolated after a failure. */
export type WorkspaceGroup = { workspaceIds: string[]; isolated: boolean };

export type Batcher = {
  /** Says that a workspace has work. The mark is cleared when its transaction begins. */
  mark(workspaceId: string): void;
  isIsolated(workspaceId: string): boolean;
  /** Resolves when no workspace is marked or being served. */
  idle(): Promise<void>;
};

type Options = {
  sharedAtOnce: number;
  /** Chooses from the marked workspaces those that share the next transaction. While another runs, it may choose none. */
  pick(workspaceIds: string[], besideAnother: boolean): string[];
  /** Resolves to whether the transaction committed, and never rejects. */
  serve(group: WorkspaceGroup): Promise<boolean>;
};

/** What a batcher shows the other batchers of its process: the gateway's, the dispatcher's and that of platform keys. */
type Peer = {
  /** The workspaces in its running shared transactions. */
  sharing: Set<string>;
  /** Workspaces that it skipped because another batcher held them. Only a batcher that is owed one takes it next. */
  owed: Set<string>;
  wants(workspaceId: string): boolean;
  plan(): void;
};

const peersOf = perApp((): Peer[] => []);

const ISOLATED_AT_ONCE = 3;
const REST_AFTER_FAILURE_MS = 250;
const SHARED_LOCK_TIMEOUT = "1s";

/** Runs a group's transaction. A shared one has a short lock timeout, since all its workspaces wait for any one's lock. */
export function inGroup<Result>(
  app: App,
  { workspaceIds, isolated }: WorkspaceGroup,
  request: Omit<LockRequest, "workspaceIds">,
  work: (ledger: Ledger, alongside: unknown[]) => Promise<Result>,
  db: Database = app.hotDb,
): Promise<Result> {
  const options = { byIndex: true, lockTimeout: isolated ? undefined : SHARED_LOCK_TIMEOUT };
  return transaction(db, (tx) => withLedger(app, tx, { ...request, workspaceIds }, work), options);
}

/**
 * Serves many workspaces in one transaction, and no workspace in two at once. What is marked during one transaction
 * forms the next, so an idle process adds no delay. After a failure each of the group's workspaces is isolated:
 * it is served alone until it commits, so one that is blocked or broken holds up no other.
 */
export function createBatcher(app: App, { sharedAtOnce, pick, serve }: Options): Batcher {
  const marked = new Set<string>();
  const busy = new Set<string>();
  const isolatedIds = new Set<string>();
  const running = { shared: 0, isolated: 0 };
  const waitingForIdle: (() => void)[] = [];
  const wants = (id: string): boolean => marked.has(id) && !isolatedIds.has(id);
  const self: Peer = { sharing: new Set(), owed: new Set(), wants, plan };
  const peers = peersOf(app);
  peers.push(self);
  let planned = false;

  // A workspace that a peer holds is left out. At its row lock, the group's other workspaces would wait with it.
  const isFree = (id: string): boolean =>
    wants(id) && peers.every((peer) => !peer.sharing.has(id) && (self.owed.has(id) || !peer.owed.has(id)));

  async function run(group: WorkspaceGroup): Promise<void> {
    const kind = group.isolated ? "isolated" : "shared";
    running[kind] += 1;
    for (const id of group.workspaceIds) {
      marked.delete(id);
      busy.add(id);
      if (!group.isolated) self.sharing.add(id);
    }
    const committed = await serve(group);
    running[kind] -= 1;
    if (!committed && group.isolated) {
      plan();
      await Bun.sleep(REST_AFTER_FAILURE_MS);
    }
    for (const id of group.workspaceIds) {
      busy.delete(id);
      self.sharing.delete(id);
      if (committed) isolatedIds.delete(id);
      else isolatedIds.add(id);
      self.owed.delete(id);
      for (const peer of peers) if (peer !== self && !group.isolated && peer.wants(id)) peer.owed.add(id);
    }
    for (const peer of peers) peer.plan();
  }

  function startGroups(): void {
    planned = false;
    for (const id of isolatedIds) {
      if (running.isolated < ISOLATED_AT_ONCE && marked.has(id) && !busy.has(id))
        void run({ workspaceIds: [id], isolated: true });
    }
    while (running.shared < sharedAtOnce) {
      const free = [...marked].filter(isFree);
      const workspaceIds = pick(free, running.shared > 0);
      if (workspaceIds.length === 0) break;
      void run({ workspaceIds, isolated: false });
    }
    if (marked.size + busy.size === 0) for (const resolve of waitingForIdle.splice(0)) resolve();
  }

  // Deferred, so that whatever else comes in this pass of the event loop shares the transaction.
  function plan(): void {
    if (!planned) setImmediate(startGroups);
    planned = true;
  }

  return {
    mark(workspaceId: string): void {
      marked.add(workspaceId);
      if (!busy.has(workspaceId) && (running.shared < sharedAtOnce || isolatedIds.has(workspaceId))) plan();
    },
    isIsolated: (workspaceId: string): boolean => isolatedIds.has(workspaceId),
    idle: (): Promise<void> =>
      new Promise((resolve) => {
        waitingForIdle.push(resolve);
        plan();
      }),
  };
}
