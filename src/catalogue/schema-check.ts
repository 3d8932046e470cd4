import { join } from "node:path";
import pLimit from "p-limit";
import { Problem } from "../platform/errors.ts";
import { grouped } from "../platform/grouping.ts";
import type { Misfit, SchemaJob } from "./schema-worker.ts";

// A pattern can backtrack for hours, and even terminating its thread does not interrupt it. So schemas run in child
// processes, which start on first use and are killed when a job takes too long.

/** Both are JSON. Without a payload only the schema is checked. */
export type Check = { schema: string; payload?: string };

/** An owner has one job at a time, so a single slow schema leaves a worker for everyone else. */
const WORKERS = 2;
const TIME_LIMIT_MS = 1000;
/** Each so many characters of payload add the time limit once more. */
const LENGTH_PER_LIMIT = 512 * 1024;
const CHECKS_PER_JOB = 1000;

const WORKER = join(import.meta.dir, "schema-worker.ts");

type Misfits = (Misfit | null)[];
/** `answer` gives the worker's next message, or null if it ends first. */
type Worker = { child: Bun.Subprocess; answer(): Promise<Misfits | null> };

const idle = new Set<Worker>();
const inWorker = pLimit(WORKERS);

/** It gets none of the server's environment, which holds secrets. */
async function startWorker(): Promise<Worker> {
  let answered: (misfits: Misfits | null) => void;
  const worker: Worker = {
    answer: () =>
      new Promise((resolve) => {
        answered = resolve;
      }),
    child: Bun.spawn([process.execPath, "--smol", "--no-env-file", WORKER], {
      cwd: import.meta.dir,
      env: {},
      stdio: ["ignore", "ignore", "inherit"],
      ipc: (misfits) => answered(misfits),
      onExit() {
        idle.delete(worker);
        answered(null);
      },
    }),
  };
  if (!(await worker.answer())) throw new Error("The process that checks schemas did not start.");
  worker.child.unref();
  return worker;
}

const lengthOf = (checks: Check[]): number => checks.reduce((sum, { payload = "" }) => sum + payload.length, 0);

function jobOf(checks: Check[]): SchemaJob {
  const schemas = [...new Set(checks.map(({ schema }) => schema))];
  return { schemas, checks: checks.map(({ schema, payload }) => ({ schema: schemas.indexOf(schema), payload })) };
}

async function run(checks: Check[]): Promise<Misfits | Problem> {
  const [waiting] = idle;
  const worker = waiting ?? (await startWorker());
  idle.delete(worker);
  const timer = setTimeout(
    () => worker.child.kill("SIGKILL"),
    TIME_LIMIT_MS * (1 + lengthOf(checks) / LENGTH_PER_LIMIT),
  );
  worker.child.send(jobOf(checks));
  const misfits = await worker.answer();
  clearTimeout(timer);
  if (misfits) idle.add(worker);
  // Not a 400, since an overloaded machine has the same effect, and a publisher must not drop the event then.
  const message =
    "Checking against the schema took too long, and nothing was stored. If it recurs, simplify the schema.";
  return misfits ?? new Problem(503, "schema_timeout", message, { retry_after_seconds: 5 });
}

/** An owner's concurrent requests share a job, since a round trip to the worker costs more than most checks. */
const checkGrouped = grouped<Check[], Misfits | Problem>(
  async (requests) => {
    const result = await inWorker(run, requests.flat());
    return requests.map(({ length }) => (result instanceof Problem ? result : result.splice(0, length)));
  },
  (checks) => Math.max(lengthOf(checks) / LENGTH_PER_LIMIT, checks.length / CHECKS_PER_JOB),
);

/** Gives null for each payload that fits. The work waits in the queue of `owner`, such as a workspace's ID. */
export async function checkPayloads(owner: string, checks: Check[]): Promise<Misfits> {
  const result = await checkGrouped(owner, checks);
  if (result instanceof Problem) throw result;
  return result;
}

export function misfitError(field: string, { path, message }: Misfit): { field: string; message: string } {
  return { field: field + path, message: `does not fit the schema: ${message.replace(/\.$/, "")}` };
}
