import { PUBLIC_ONLY } from "../../destinations/address-guard.ts";
import type { Transport } from "../transport.ts";
import { credentialsOf, keptResponse } from "./kept-response.ts";
import { buildRequest } from "./request.ts";
import { createSender, type SenderOptions } from "./send.ts";

/** Signed webhooks. A batch is one request, whose status stands for all its events. */
export function createHttpTransport(options: SenderOptions): Transport {
  const sender = createSender(options);
  return {
    async send({ url, tls, retry }, batch) {
      const { body, headers } = buildRequest(batch, Date.now());
      const result = await sender.send({
        url,
        tls,
        publicOnly: batch.publicOnly,
        timeoutMs: retry.timeout_seconds * 1000,
        body,
        headers,
        events: batch.events,
      });
      if (result.raw) {
        const content = keptResponse(result.raw, credentialsOf(url, batch, headers));
        result.response = { content, fromPrivateNetwork: !PUBLIC_ONLY.permits(result.raw.address, "https:") };
        // The raw response may still hold the request's credentials.
        result.raw = undefined;
      }
      return batch.events.map(() => result);
    },
    close: sender.close,
  };
}
