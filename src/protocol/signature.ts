import { createHmac, randomBytes } from "node:crypto";

const PREFIX = "whsec_";
const STANDARD_SECRET = /^whsec_(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?$/;

export function generateSecret(): string {
  return PREFIX + randomBytes(32).toString("base64");
}

/** The value of `x-struct-signature`. Its key is the whole secret string, prefix included. */
export function structSignature(secret: string, body: string | Uint8Array): string {
  return `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
}

/** One entry of `webhook-signature`, as Standard Webhooks defines it. A secret of another form is used as raw bytes. */
export function standardSignature(
  secret: string,
  id: string,
  timestampSeconds: number,
  body: string | Uint8Array,
): string {
  const key = STANDARD_SECRET.test(secret) ? Buffer.from(secret.slice(PREFIX.length), "base64") : secret;
  return `v1,${createHmac("sha256", key).update(`${id}.${timestampSeconds}.`).update(body).digest("base64")}`;
}
