import { type DestinationStream, type Logger, pino } from "pino";
import { describeError } from "./errors.ts";

export type Log = Logger;

/** JSON lines on standard error. Errors go under `err`, which keeps only what is safe. */
export function createLog(level: string, stream: DestinationStream = pino.destination({ fd: 2, sync: true })): Log {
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
