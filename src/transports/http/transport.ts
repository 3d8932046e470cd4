import type { Transport } from "../transport.ts";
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
      return batch.events.map(() => result);
    },
    close: sender.close,
  };
}
