import type { Actor } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import { Problem } from "../platform/errors.ts";
import { ceilingProblem } from "../queue/ceiling.ts";
import type { RecoveryAction } from "../queue/eligibility.ts";
import { ensureRows } from "../queue/exceptions.ts";
import { endWaiting } from "../queue/finish.ts";
import { laneOf, type Workspace } from "../queue/ledger.ts";
import { type Assessment, assess } from "./assess.ts";
import type { RecoveryInput } from "./input.ts";
import { overrideOf } from "./override.ts";
import { performOnce } from "./requests.ts";
import { recordDeed, restart } from "./restart.ts";

export type Recovery = {
  id: string;
  request_id: string;
  action: RecoveryAction;
  /** `queued` is not delivered. `skipped` means that the rules excluded every one. */
  status: "queued" | "skipped" | "cancelled";
  /** Those that were queued or cancelled. */
  delivery_ids: string[];
  /** Those that their destination's rule excludes. They were not sent, and used no cycle. */
  skipped_ids: string[];
};

function refusal(workspace: Workspace, { eligible, excluded, obstacles }: Assessment, nowMs: number): Problem {
  const lasting = obstacles.filter(({ code }) => code !== "ceiling");
  if (lasting.length === 0) {
    const lanes = eligible.filter(({ id }) => !excluded.has(id)).map((each) => laneOf(workspace, each.destination_id));
    const outcome = "Nothing was changed. A sweep waits for room.";
    const { status, code, message, details } = ceilingProblem(workspace, lanes, nowMs, outcome);
    return new Problem(status, code, message, { ...details, obstacles });
  }
  const reasons = [...new Set(lasting.map(({ message }) => message))].join(" ");
  const isUnknown = lasting.some(({ code }) => code === "not_found");
  return new Problem(isUnknown ? 404 : 409, isUnknown ? "not_found" : "ineligible", `Nothing was changed. ${reasons}`, {
    obstacles,
  });
}

/** Retries, replays or cancels all of the deliveries, or none. */
export async function recover(app: App, actor: Actor, input: RecoveryInput): Promise<Recovery> {
  const { request_id, action, delivery_ids } = input;
  const override = overrideOf(actor, input);
  return performOnce(
    app,
    actor,
    { request_id, action, content: override ? [delivery_ids, override] : delivery_ids },
    async (performing): Promise<Recovery> => {
      const { ledger, workspace, snapshot, actionId: id, audit } = performing;
      const assessment = await assess(snapshot, workspace, action, delivery_ids, override);
      const { eligible, excluded, obstacles } = assessment;
      if (obstacles.length > 0) throw refusal(workspace, assessment, ledger.nowMs);

      const deed = { action_id: id, action, actor_label: actor.label };
      const answer: Recovery = { id, request_id, action, status: "cancelled", delivery_ids, skipped_ids: [] };
      if (action === "cancel") {
        ensureRows(ledger, workspace, eligible);
        await endWaiting(ledger, workspace, delivery_ids, null);
        recordDeed(performing, deed, eligible);
      } else {
        const { queued, skipped } = await restart(performing, deed, eligible, excluded);
        Object.assign(answer, {
          status: queued.length > 0 ? "queued" : "skipped",
          delivery_ids: queued,
          skipped_ids: skipped,
        });
      }
      audit(
        `recovery.${action}`,
        { type: "recovery", id },
        { request_id, delivery_ids: answer.delivery_ids, skipped_ids: answer.skipped_ids, ...override },
      );
      return answer;
    },
  );
}
