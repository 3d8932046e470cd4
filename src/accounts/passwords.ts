import * as v from "valibot";
import { newToken } from "./tokens.ts";

/** What may be typed into a password field. A new password must also be long enough. */
export const TypedPassword = v.pipe(v.string(), v.minLength(1), v.maxLength(256));
export const Password = v.pipe(v.string(), v.minLength(8), v.maxLength(256));

// Small enough that several sign-ins at once fit a machine of 256 MB.
const COST = { algorithm: "argon2id", memoryCost: 19 * 1024, timeCost: 2 } as const;

let decoy: Promise<string> | undefined;

/** Normalised, since keyboards compose the same letter in different ways. */
export function hashPassword(password: string): Promise<string> {
  return Bun.password.hash(password.normalize("NFKC"), COST);
}

/** Does the same work when there is no such user. */
export async function passwordMatches(password: string, hash: string | undefined): Promise<boolean> {
  decoy ??= hashPassword(newToken());
  return Bun.password.verify(password.normalize("NFKC"), hash ?? (await decoy));
}
