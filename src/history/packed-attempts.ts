import { BLOCK_SIZE } from "../events/positions.ts";
/*
 * `outcomes.attempts` is a list of successful requests, each with the block's deliveries that it carried:
 *
 *   start (6 bytes)  recorded - start (4, signed)  elapsed (2)  status (2)  probe (1)  batch size (2)
 *   batch ID (16, only with a batch size)  count (1)  one offset into the block for each delivery (1)
 */

/** A request that was the first attempt of its deliveries, and succeeded. */
export type PackedAttempt = {
  started_ms: number;
  /** When its result was recorded. */
  finished_ms: number;
  elapsed_ms: number;
  http_status: number | null;
  probe: boolean;
  batch_id: string | null;
  batch_size: number | null;
};

const HEAD_BYTES = 17;
const ID_BYTES = 16;
const INT32_MAX = 2 ** 31 - 1;

const scratch = Buffer.alloc(HEAD_BYTES + ID_BYTES + 1 + BLOCK_SIZE);

/** In hex. */
export function packAttempt(attempt: PackedAttempt, offsets: number[]): string {
  scratch.writeUIntBE(attempt.started_ms, 0, 6);
  scratch.writeInt32BE(Math.max(-INT32_MAX, Math.min(attempt.finished_ms - attempt.started_ms, INT32_MAX)), 6);
  scratch.writeUInt16BE(Math.min(attempt.elapsed_ms, 0xffff), 10);
  scratch.writeUInt16BE(attempt.http_status ?? 0, 12);
  scratch.writeUInt8(Number(attempt.probe), 14);
  scratch.writeUInt16BE(attempt.batch_size ?? 0, 15);
  const countAt =
    HEAD_BYTES + (attempt.batch_id ? scratch.write(attempt.batch_id.replaceAll("-", ""), HEAD_BYTES, "hex") : 0);
  scratch[countAt] = offsets.length;
  scratch.set(offsets, countAt + 1);
  return scratch.toString("hex", 0, countAt + 1 + offsets.length);
}

function uuidAt(packed: Buffer, at: number): string {
  return packed.toString("hex", at, at + ID_BYTES).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** By offset into the block. */
export function unpackAttempts(packed: Buffer): Map<number, PackedAttempt> {
  const byOffset = new Map<number, PackedAttempt>();
  let at = 0;
  while (at < packed.length) {
    const started_ms = packed.readUIntBE(at, 6);
    const batch_size = packed.readUInt16BE(at + 15) || null;
    const attempt: PackedAttempt = {
      started_ms,
      finished_ms: started_ms + packed.readInt32BE(at + 6),
      elapsed_ms: packed.readUInt16BE(at + 10),
      http_status: packed.readUInt16BE(at + 12) || null,
      probe: packed.readUInt8(at + 14) === 1,
      batch_id: batch_size ? uuidAt(packed, at + HEAD_BYTES) : null,
      batch_size,
    };
    const offsetsAt = at + HEAD_BYTES + (batch_size ? ID_BYTES : 0) + 1;
    at = offsetsAt + packed.readUInt8(offsetsAt - 1);
    for (const offset of packed.subarray(offsetsAt, at)) byOffset.set(offset, attempt);
  }
  return byOffset;
}
