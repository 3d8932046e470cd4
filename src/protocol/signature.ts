import { createHmac, randomBytes } from "node:crypto";

const PREFIX = "whsec_";
const BASE64 = /^(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?$/;

export function generateSecret(): string {
  return PREFIX + randomBytes(32).toString("base64");
}

export function withoutPrefix(secret: string): string {
  return secret.startsWith(PREFIX) ? secret.slice(PREFIX.length) : secret;
}

/** The value of `x-struct-signature`. Its key is the whole secret string, prefix included. */
export function structSignature(secret: string, body: string | Uint8Array): string {
  return `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
}

/**
 * The keys that a receiver may have made of a secret. Standard Webhooks libraries decode base64 with or without the
 * prefix, while other code takes a secret without it as text. So such a secret has two keys.
 */
function keysOf(secret: string): (string | Buffer)[] {
  const encoded = withoutPrefix(secret);
  if (!BASE64.test(encoded)) return [secret];
  const decoded = Buffer.from(encoded, "base64");
  return encoded === secret ? [secret, decoded] : [decoded];
}

const REMEMBERED_SECRETS = 1000;
const knownKeys = new Map<string, (string | Buffer)[]>();

/** Deriving the keys takes longer than signing with them. */
function rememberedKeysOf(secret: string): (string | Buffer)[] {
  if (knownKeys.size >= REMEMBERED_SECRETS) knownKeys.clear();
  const keys = knownKeys.get(secret) ?? keysOf(secret);
  knownKeys.set(secret, keys);
  return keys;
}

/** The entries of `webhook-signature` for one secret, as Standard Webhooks defines them. */
export function standardSignatures(
  secret: string,
  id: string,
  timestampSeconds: number,
  body: string | Uint8Array,
): string[] {
  return rememberedKeysOf(secret).map(
    (key) => `v1,${createHmac("sha256", key).update(`${id}.${timestampSeconds}.`).update(body).digest("base64")}`,
  );
}
