/** @jsxImportSource hono/jsx */
import { Hono } from "hono";
import { html } from "hono/html";
import type { JSX } from "hono/jsx/jsx-runtime";
import { verifySignature, WebhookError } from "../../kit/receiver.ts";
import { generateSecret } from "../../protocol/signature.ts";
import { LOOPBACK } from "./settings.ts";

export type ReceiverName = "healthy" | "flaky" | "down" | "siem" | "customer";

type State = { accepted: number; failed: number; outage: boolean };

export type Receivers = { url: string; secret: string; state: State; stop(): Promise<void> };

function ControlPage({ outage }: State): JSX.Element {
  return (
    <html lang="en">
      <head>
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="color-scheme" content="light dark" />
        <title>Waybill demo: warehouse system</title>
      </head>
      <body style="font: 1.1rem/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 0 1rem">
        <main>
          <h1>The warehouse system is {outage ? "down" : "up"}</h1>
          <p>
            {outage
              ? "This demo receiver answers 503. Waybill has stopped sending to it and keeps its events in a queue."
              : "Waybill's next probe closes the breaker, and the queue drains. Retry the dead letters in the console."}
          </p>
          <form method="post" action={outage ? "/repair" : "/break"}>
            <button type="submit" style="font: inherit; padding: 0.5rem 1rem">
              {outage ? "Repair it" : "Break it again"}
            </button>
          </form>
        </main>
      </body>
    </html>
  );
}

/** Verifying receivers on one loopback port, and a page that ends or restarts the outage of one of them. */
export function startReceivers(): Receivers {
  const secret = generateSecret();
  const state: State = { accepted: 0, failed: 0, outage: true };
  let flakyRequests = 0;
  let customerRequests = 0;
  const answers: Record<ReceiverName, () => number> = {
    healthy: () => 204,
    siem: () => 204,
    customer: () => (++customerRequests % 6 === 2 ? 422 : 204),
    down: () => (state.outage ? 503 : 204),
    flaky() {
      flakyRequests++;
      if (flakyRequests % 97 === 10) return 422;
      return flakyRequests % 5 === 0 ? 503 : 204;
    },
  };

  const routes = new Hono()
    .get("/", (c) => c.html(html`<!doctype html>${<ControlPage {...state} />}`))
    .on("POST", ["/repair", "/break"], (c) => {
      state.outage = c.req.path === "/break";
      return c.redirect("/", 303);
    })
    .onError((error, c) =>
      error instanceof WebhookError ? c.text(error.message, error.status) : c.text("Failed", 500),
    );
  for (const [name, answer] of Object.entries(answers)) {
    routes.post(`/demo/${name}`, async (c) => {
      verifySignature({ body: await c.req.arrayBuffer(), headers: c.req.raw.headers }, { secrets: secret });
      const status = answer();
      state[status === 204 ? "accepted" : "failed"]++;
      return new Response(null, { status });
    });
  }

  const server = Bun.serve({ hostname: LOOPBACK, port: 0, development: false, fetch: routes.fetch });
  return { url: server.url.origin, secret, state, stop: () => server.stop(true) };
}
