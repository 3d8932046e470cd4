import { Connection, type Route } from "./connection.ts";

export type PoolLimits = {
  /** At this many, the longest idle connection is closed for each new one. Busy ones are never closed. */
  maxConnections: number;
  /** A receiver's `Keep-Alive` header can shorten this. */
  idleMs: number;
};

export type Pool = {
  /** The route's most recently used idle connection, so that spare ones run out, or else a new one. */
  take(route: Route): Connection;
  open(route: Route): Connection;
  giveBack(connection: Connection): void;
  closeIdle(route: Route): void;
  close(): void;
};

/** The kept connections of one process, to all receivers. */
export function createPool({ maxConnections, idleMs }: PoolLimits): Pool {
  /** By route key. `idle` has the longest idle first. */
  const routes = new Map<string, { idle: Connection[]; count: number }>();
  let total = 0;

  function forget(connection: Connection): void {
    const kept = routes.get(connection.route.key);
    if (!kept) return;
    total -= 1;
    kept.count -= 1;
    const at = kept.idle.indexOf(connection);
    if (at >= 0) kept.idle.splice(at, 1);
    if (kept.count === 0) routes.delete(connection.route.key);
  }

  function closeLongestIdle(): void {
    let longest: Connection | undefined;
    for (const { idle } of routes.values()) {
      if (idle[0] && idle[0].idleSinceMs < (longest?.idleSinceMs ?? Infinity)) longest = idle[0];
    }
    longest?.close();
  }

  function open(route: Route): Connection {
    if (total >= maxConnections) closeLongestIdle();
    const kept = routes.get(route.key) ?? { idle: [], count: 0 };
    routes.set(route.key, kept);
    kept.count += 1;
    total += 1;
    return new Connection(route, idleMs, forget);
  }

  function closeAll(idle: Connection[] = []): void {
    for (const connection of idle.splice(0)) connection.close();
  }

  return {
    take: (route) => routes.get(route.key)?.idle.pop() ?? open(route),
    open,
    giveBack(connection) {
      if (!connection.closed) routes.get(connection.route.key)?.idle.push(connection);
    },
    closeIdle: (route) => closeAll(routes.get(route.key)?.idle),
    close() {
      for (const { idle } of routes.values()) closeAll(idle);
    },
  };
}
