import type { StepEnvironment } from "../../app.ts";
import type { DataStep } from "../../db/migrations/data-step.ts";
import { finishedHistory, oldLayout } from "./finished-history.ts";
import { preflight } from "./preflight.ts";
import { queuedEvents } from "./queued-events.ts";

export type UpgradeStep<Cursor = unknown> = DataStep<StepEnvironment, Cursor>;

/** Every data step of every migration. Those of one migration run in this order. */
export const DATA_STEPS: UpgradeStep[] = [preflight(), queuedEvents, finishedHistory, oldLayout];
