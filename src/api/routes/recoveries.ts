import * as v from "valibot";
import { PageQuery } from "../../platform/paging.ts";
import { OBSTACLES, RECOVERY_ACTIONS } from "../../queue/eligibility.ts";
import { dismiss } from "../../recovery/dismiss.ts";
import { DismissalInput, PreviewInput, RecoveryInput, SweepInput } from "../../recovery/input.ts";
import { previewRecovery } from "../../recovery/preview.ts";
import { recover } from "../../recovery/recover.ts";
import { getSweep, listSweeps, startSweep, stopSweep } from "../../recovery/sweeps.ts";
import { Count, Id, listOf, type Route, route, Time } from "../route.ts";

const Preview = v.object({
  delivery_ids: v.array(Id),
  total: v.pipe(Count, v.description("Counted up to 10,000.")),
  total_capped: v.boolean(),
  total_skipped: v.pipe(Count, v.description("How many of the total are skipped deliveries.")),
  total_excluded: v.pipe(Count, v.description("How many of the total the present rules would keep from being sent.")),
  total_skipped_excluded: v.pipe(Count, v.description("How many of those are skipped deliveries.")),
  excluded_capped: v.pipe(v.boolean(), v.description("There were too many to read, so the rules may exclude more.")),
  total_last_cycle: v.pipe(Count, v.description("How many of the total would use their last manual cycle.")),
  excluded_ids: v.pipe(v.array(Id), v.description("Those of `delivery_ids` that the present rules exclude.")),
  last_cycle_ids: v.pipe(v.array(Id), v.description("Those of `delivery_ids` that would use their last manual cycle.")),
  obstacles: v.array(v.object({ delivery_id: Id, code: v.picklist(Object.keys(OBSTACLES)), message: v.string() })),
});

const Recovery = v.object({
  id: Id,
  request_id: Id,
  action: v.picklist(RECOVERY_ACTIONS),
  status: v.picklist(["queued", "skipped", "cancelled"]),
  delivery_ids: v.pipe(v.array(Id), v.description("Those that were queued or cancelled.")),
  skipped_ids: v.pipe(v.array(Id), v.description("Those that their destination's rule excludes.")),
});

const Sweep = v.object({
  id: Id,
  status: v.picklist(["running", "completed", "stopped"]),
  total: Count,
  queued: Count,
  skipped: Count,
  waiting_for_room: v.boolean(),
  filter: v.record(v.string(), v.unknown()),
  include_skipped: v.boolean(),
  automatic: v.boolean(),
  actor: v.string(),
  created_at: Time,
  finished_at: v.nullable(Time),
});

export const recoveryRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/recoveries/preview",
    access: "admin",
    alsoOperator: true,
    summary: "Preview a recovery",
    description: "With `filter`: the oldest 100 that are eligible. With `action` and `delivery_ids`: each obstacle.",
    body: PreviewInput,
    response: Preview,
    handle: ({ app, actor, body }) => previewRecovery(app, actor, body),
  }),
  route({
    method: "POST",
    path: "/v1/recoveries",
    access: "admin",
    alsoOperator: true,
    summary: "Retry, replay or cancel up to 100 deliveries",
    description: "All or nothing. A refusal lists each of its `obstacles`.",
    body: RecoveryInput,
    status: 202,
    response: Recovery,
    handle: ({ app, actor, body }) => recover(app, actor, body),
  }),
  route({
    method: "POST",
    path: "/v1/sweeps",
    access: "admin",
    alsoOperator: true,
    summary: "Retry every eligible failure that matches a filter, in the background",
    body: SweepInput,
    status: 202,
    response: v.object({
      ...Sweep.entries,
      will_queue: v.pipe(
        v.nullable(Count),
        v.description("The total less what the rules exclude. Null if there were too many to read beforehand."),
      ),
    }),
    handle: ({ app, actor, body }) => startSweep(app, actor, body),
  }),
  route({
    method: "POST",
    path: "/v1/dismissals",
    access: "admin",
    summary: "Dismiss the unrecoverable failures that match a filter",
    description: "They stay `failed`, and no longer need attention. `more` says that another request is needed.",
    body: DismissalInput,
    response: v.object({ dismissed: Count, more: v.boolean() }),
    handle: ({ app, actor, body }) => dismiss(app, actor, body.filter),
  }),
  route({
    method: "GET",
    path: "/v1/sweeps",
    access: "viewer",
    summary: "List sweeps, newest first",
    query: PageQuery,
    response: listOf(Sweep),
    handle: ({ app, actor, query }) => listSweeps(app, actor, query),
  }),
  route({
    method: "GET",
    path: "/v1/sweeps/{id}",
    access: "viewer",
    alsoOperator: true,
    summary: "Read a sweep's progress",
    response: Sweep,
    handle: ({ app, actor, params }) => getSweep(app, actor, params.id),
  }),
  route({
    method: "POST",
    path: "/v1/sweeps/{id}/stop",
    access: "admin",
    alsoOperator: true,
    summary: "Stop a sweep",
    description: "What it has queued stays queued.",
    response: Sweep,
    handle: ({ app, actor, params }) => stopSweep(app, actor, params.id),
  }),
];
