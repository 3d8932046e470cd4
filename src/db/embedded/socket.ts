import { lutimesSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { SUPERUSER } from "./cluster.ts";

export const PORT = 5432;
export const SOCKET_NAME = `.s.PGSQL.${PORT}`;

/** macOS allows 103 bytes and Linux 107. */
const MAX_SOCKET_PATH_BYTES = 103;

export type SocketRoute = { folder: string; url: string; keepFresh(): void; close(): void };

/** The way to the cluster's socket: its own path, or a private link where that is too long or reads as a host list. */
export function routeToSocket(clusterDir: string): SocketRoute {
  if (Buffer.byteLength(join(clusterDir, SOCKET_NAME)) <= MAX_SOCKET_PATH_BYTES && !/[,:[\]]/.test(clusterDir)) {
    return { folder: clusterDir, url: urlFor(clusterDir), keepFresh() {}, close() {} };
  }
  // Not TMPDIR, which can be long itself.
  const parent = mkdtempSync("/tmp/waybill-socket-");
  const folder = join(parent, "postgres");
  symlinkSync(clusterDir, folder);
  return {
    folder,
    url: urlFor(folder),
    // Cleaners of /tmp remove what looks unused.
    keepFresh: () => lutimesSync(folder, new Date(), new Date()),
    close: () => rmSync(parent, { recursive: true, force: true }),
  };
}

function urlFor(folder: string): string {
  return `postgres://${SUPERUSER}@localhost:${PORT}/postgres?host=${encodeURIComponent(folder)}&port=${PORT}&sslmode=disable`;
}
