import type { App } from "../db/app.ts";
import { perApp } from "../db/per-app.ts";
import { tooMany } from "../platform/errors.ts";
import { MAX_IMPORT_BYTES } from "./import-rows.ts";

/** Two of the largest files, and small ones beside them. */
const ROOM_BYTES = 2 * MAX_IMPORT_BYTES + 2 * 2 ** 20;
const RETRY_SECONDS = 10;

const rooms = perApp(() => ({ takenBytes: 0 }));

/** Files wait their turn in memory, so room for one is taken before it is read. Disposing gives the room back. */
export async function takeImportRoom(app: App, request: Request): Promise<Disposable> {
  const room = rooms(app);
  const bytes = Math.min(Number(request.headers.get("content-length") ?? MAX_IMPORT_BYTES), MAX_IMPORT_BYTES);
  if (room.takenBytes + bytes > ROOM_BYTES) {
    // Read and dropped, since many clients show no answer that comes while they are still sending.
    await request.body?.pipeTo(new WritableStream()).catch(() => {});
    throw tooMany("too_many_imports", "Other imports are waiting. Send this file again in a moment.", RETRY_SECONDS);
  }
  room.takenBytes += bytes;
  return {
    [Symbol.dispose](): void {
      room.takenBytes -= bytes;
    },
  };
}
