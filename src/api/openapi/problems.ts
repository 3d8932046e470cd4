import * as v from "valibot";
import { API_ERROR_CODES } from "../../platform/error-codes.ts";
import { OBSTACLES } from "../../queue/eligibility.ts";
import { Count, Id } from "../route.ts";

export const ErrorCode = v.pipe(
  v.picklist(Object.values(API_ERROR_CODES).flat()),
  v.description("Stable: programs should go by this."),
);

export const FieldError = v.object({ field: v.string(), message: v.string() });

export const RowError = v.object({
  row: v.pipe(v.nullable(Count), v.description("As a spreadsheet numbers it. Null if the whole file is at fault.")),
  column: v.nullable(v.string()),
  message: v.string(),
});

export const Obstacle = v.object({ delivery_id: Id, code: v.picklist(Object.keys(OBSTACLES)), message: v.string() });

export const Problem = v.object({
  type: v.string(),
  title: v.string(),
  status: Count,
  code: ErrorCode,
  detail: v.pipe(v.string(), v.description("For people. It may change.")),
  errors: v.optional(v.array(FieldError)),
  retry_after_seconds: v.optional(Count),
  obstacles: v.optional(v.pipe(v.array(Obstacle), v.description("Why a recovery was refused."))),
  max_bytes: v.optional(v.pipe(Count, v.description("The limit that a body or a payload is over."))),
  deliveries: v.optional(v.pipe(Count, v.description("With `too_many_deliveries`: how many the request makes."))),
  max_pending: v.optional(Count),
});

export const ImportProblem = v.object({
  ...Problem.entries,
  errors: v.optional(
    v.pipe(
      v.array(v.union([RowError, FieldError])),
      v.description("Up to 100 faults of the file, by row and column. A fault of the query has a `field` instead."),
    ),
  ),
});

const refusal = { type: "about:blank", title: "Bad Request", status: 400, code: "invalid" };

export const PROBLEM_EXAMPLES = {
  Problem: { ...refusal, detail: "payload: is required", errors: [{ field: "payload", message: "is required" }] },
  ImportProblem: {
    ...refusal,
    detail: "Row 3, column external_id: is the same as in row 2. Nothing was imported.",
    errors: [{ row: 3, column: "external_id", message: "is the same as in row 2" }],
  },
};
