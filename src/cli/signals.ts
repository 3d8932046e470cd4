import { constants } from "node:os";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** One Ctrl-C arrives several times: from the terminal, and again from npm and the launcher. */
const ECHO_MS = 1000;

export function abortedBy(stopping: Promise<void>): AbortSignal {
  const controller = new AbortController();
  void stopping.then(() => controller.abort());
  return controller.signal;
}

/** Resolves at the first stop signal. A later signal ends the process at once, for a stop that hangs. */
export function stopRequested(): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  let firstAt: number | undefined;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      firstAt ??= performance.now();
      if (performance.now() - firstAt > ECHO_MS) process.exit(128 + constants.signals[signal]);
      resolve();
    });
  }
  return promise;
}
