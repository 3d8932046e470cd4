import { Webhook } from "standardwebhooks";

/** Standard Webhooks headers from an implementation other than Waybill's. */
export function signedHeaders(secretOrSigner, body, at = new Date()) {
  const signer = typeof secretOrSigner === "string" ? new Webhook(secretOrSigner) : secretOrSigner;
  return {
    "webhook-id": "message-1",
    "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
    "webhook-signature": signer.sign("message-1", at, body),
  };
}

export async function postSigned(url, secret, body) {
  return (await fetch(url, { method: "POST", body, headers: signedHeaders(secret, body) })).status;
}
