import { type DestinationStream, type Logger, pino } from "pino";
import { describeError } from "./errors.ts";

export type Log = Logger;

/** Drops a line that can't be written, as on a full disk, since code that logs a failure must not meet another. */
function standardError(): DestinationStream {
  const open = (): DestinationStream => pino.destination({ fd: 2, sync: true });
  let stream = open();
  return {
    write(line: string): void {
      try {
        stream.write(line);
      } catch {
        // The old one would keep every unwritten line in memory.
        stream = open();
      }
    },
  };
}

/** JSON lines on standard error. Errors go under `err`, which keeps only what is safe. */
export function createLog(level: string, stream: DestinationStream = standardError()): Log {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label: string) => ({ level: label }) },
      serializers: { err: describeError },
    },
    stream,
  );
}
