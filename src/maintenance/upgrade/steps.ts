import type { StepEnvironment } from "../../app.ts";
import type { DataStep } from "../../db/migrations/data-step.ts";

export type UpgradeStep<Cursor = unknown> = DataStep<StepEnvironment, Cursor>;

/** Every data step of every migration. Those of one migration run in this order. */
export const DATA_STEPS: UpgradeStep[] = [];
