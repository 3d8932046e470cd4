import { argon2, randomBytes, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";
import * as v from "valibot";

// Bun has Node 24's `argon2`, which takes a salt as `Bun.password` does not. Bun's type declarations lack it.
declare module "node:crypto" {
  function argon2(algorithm: "argon2id", input: object, done: (error: Error | null, tag: Buffer) => void): void;
}

/** What may be typed into a password field. A new password must also be long enough. */
export const TypedPassword = v.pipe(v.string(), v.minLength(1), v.maxLength(256));
export const Password = v.pipe(v.string(), v.minLength(8), v.maxLength(256));

// Small enough that several sign-ins at once fit a machine of 256 MB.
const COST = { memory: 19 * 1024, passes: 2, parallelism: 1, tagLength: 32 };
const PREFIX = `$argon2id$v=19$m=${COST.memory},t=${COST.passes},p=${COST.parallelism}`;

const unpadded = (bytes: Buffer): string => bytes.toString("base64").replace(/=+$/, "");
const saltOf = (hash: string): string => hash.split("$")[4] ?? "";

/** A hash in the PHC string format. The password is normalised, since keyboards compose a letter in different ways. */
export async function hashPassword(password: string, salt: string = unpadded(randomBytes(32))): Promise<string> {
  const input = { ...COST, message: password.normalize("NFKC"), nonce: Buffer.from(salt, "base64") };
  return `${PREFIX}$${salt}$${unpadded(await promisify(argon2)("argon2id", input))}`;
}

function isSameHash(a: string, b: string): boolean {
  return a.length === b.length && timingSafeEqual(Buffer.from(a), Buffer.from(b));
}

/**
 * Finds the account that a password opens among those of one email address, and gives the hash to store for it.
 * The accounts of an address share a salt, so this takes one hash however many there are, or if there is none.
 */
export async function matchPassword<Account extends { password_hash: string }>(
  password: string,
  accounts: Account[],
): Promise<{ account: Account | undefined; hash: string }> {
  const hashes: string[] = [];
  // Two first accounts that were made at the same moment have a salt each.
  for (const salt of new Set(accounts.map((account) => saltOf(account.password_hash)))) {
    hashes.push(await hashPassword(password, salt));
  }
  const account = accounts.find(({ password_hash }) => hashes.some((hash) => isSameHash(hash, password_hash)));
  return { account, hash: account?.password_hash ?? hashes[0] ?? (await hashPassword(password)) };
}
