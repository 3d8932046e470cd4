import type { Settings } from "../platform/settings.ts";

const RUNTIME_DEFAULT = 256;

/**
 * Bun queues requests beyond its own limit, against their timeouts, and reads that limit only as it starts. So a
 * higher concurrency replaces this process with itself. Call this before opening anything.
 */
export function allowConcurrency({ concurrency }: Settings): void {
  if (concurrency <= Number(process.env.BUN_CONFIG_MAX_HTTP_REQUESTS || RUNTIME_DEFAULT)) return;
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.execve?.(process.execPath, command, { ...process.env, BUN_CONFIG_MAX_HTTP_REQUESTS: String(concurrency) });
}
