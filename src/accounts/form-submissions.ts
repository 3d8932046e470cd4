import { hash } from "node:crypto";
import { eq, lte, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { formSubmissions } from "../db/tables/shared/forms.ts";
import { conflict } from "../platform/errors.ts";
import { seal, unseal } from "../secrets/sealing.ts";

const KEPT_MINUTES = 10;
const POLL_MS = 100;
/** Under the HTTP server's idle timeout, and above the time that the largest import takes. */
const LONGEST_WAIT_MS = 100_000;
const PLACE = "form_submission";

/** The record of one form sent with one content. */
export type Submission = {
  /** True for the one request that may act. */
  claim(): Promise<boolean>;
  /** The first request's answer, once it has one. Null if nobody holds the claim. */
  firstAnswer(): Promise<string | null>;
  keep(answer: string): Promise<void>;
  /** Gives up the claim, so that the form can be sent again. */
  release(): Promise<void>;
};

/** `key` has 32 bytes. Only its hash is stored, so the database alone can't open an answer, which may hold a secret. */
export function submissionOf({ db }: App, key: Uint8Array): Submission {
  const key_hash = hash("sha256", key, "buffer");
  const isThis = eq(formSubmissions.key_hash, key_hash);
  const expires_at = sql`waybill_now() + make_interval(mins => ${KEPT_MINUTES})`;
  return {
    async claim() {
      const claimed = await db
        .insert(formSubmissions)
        .values({ key_hash, expires_at })
        .onConflictDoUpdate({
          target: formSubmissions.key_hash,
          set: { sealed_answer: null, expires_at },
          setWhere: lte(formSubmissions.expires_at, sql`waybill_now()`),
        })
        .returning({ key_hash: formSubmissions.key_hash });
      return claimed.length > 0;
    },
    async firstAnswer() {
      // The first request may be in another process, so the row is all that tells when it ends.
      for (const deadline = performance.now() + LONGEST_WAIT_MS; performance.now() < deadline; ) {
        const [row] = await db.select().from(formSubmissions).where(isThis);
        if (!row) return null;
        if (row.sealed_answer) return unseal(key, PLACE, row.sealed_answer).toString();
        await Bun.sleep(POLL_MS);
      }
      throw conflict(
        "This form was sent before, and has no result yet. Check whether it took effect before you fill it in again.",
        "already_sent",
      );
    },
    async keep(answer) {
      await db
        .update(formSubmissions)
        .set({ sealed_answer: seal(key, PLACE, answer), expires_at })
        .where(isThis);
    },
    async release() {
      await db.delete(formSubmissions).where(isThis);
    },
  };
}
