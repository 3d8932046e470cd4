import * as v from "valibot";
import { deliveryFilter } from "../history/search/filter.ts";
import { uuid } from "../platform/input.ts";
import { RECOVERY_ACTIONS } from "../queue/eligibility.ts";

export const MAX_DELIVERY_IDS = 100;

const UNCONFIRMED = "must be true, to confirm that the receiver may process an event twice";

export const requestId = v.pipe(
  uuid,
  v.description("A UUID of your own. Sending it again returns the first answer and does nothing."),
);
const override = v.optional(
  v.pipe(
    v.boolean(),
    v.description("Also takes those with no manual cycle left. For the operator or a platform admin."),
  ),
);
const action = v.picklist(RECOVERY_ACTIONS);
const deliveryIds = v.pipe(
  v.array(uuid),
  v.minLength(1),
  v.maxLength(MAX_DELIVERY_IDS),
  v.transform((ids) => [...new Set(ids)].sort()),
);

export const RecoveryInput = v.pipe(
  v.strictObject({
    request_id: requestId,
    action,
    delivery_ids: deliveryIds,
    override_cycle_limit: override,
    confirm_duplicates: v.optional(v.pipe(v.boolean(), v.description("Must be true for retry and replay."))),
  }),
  v.forward(
    v.check((input) => input.action === "cancel" || input.confirm_duplicates === true, UNCONFIRMED),
    ["confirm_duplicates"],
  ),
);
export type RecoveryInput = v.InferOutput<typeof RecoveryInput>;

export const PreviewInput = v.pipe(
  v.strictObject({
    filter: v.optional(deliveryFilter),
    action: v.optional(action),
    delivery_ids: v.optional(deliveryIds),
    override_cycle_limit: override,
  }),
  v.check(
    ({ filter, action, delivery_ids }) =>
      filter ? !delivery_ids && (action ?? "retry") === "retry" : Boolean(action && delivery_ids),
    "must hold either filter, or action with delivery_ids",
  ),
);
export type PreviewInput = v.InferOutput<typeof PreviewInput>;

export const DismissalInput = v.strictObject({
  filter: v.pipe(deliveryFilter, v.description("The search filters. `{}` takes every unrecoverable failure.")),
});

export const SweepInput = v.strictObject({
  request_id: requestId,
  filter: v.pipe(
    deliveryFilter,
    v.description(
      "The search filters. It takes failures, or with a `status` of `cancelled` or `skipped` those instead.",
    ),
  ),
  include_skipped: v.optional(v.boolean(), false),
  override_cycle_limit: override,
  confirm_duplicates: v.literal(true, UNCONFIRMED),
});
export type SweepInput = v.InferOutput<typeof SweepInput>;
