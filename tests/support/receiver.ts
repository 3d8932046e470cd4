/** Waybill's own test timeouts are longer, so a wait that fails says what it was waiting for. */
const WAIT_MS = 20_000;

/** A `respond` script that answers only when the receiver is released or closed. */
export const hang = (request) => request.released;

/**
 * A webhook receiver on loopback that records every request.
 *
 * `respond(request)` gives a status or a Response, or a promise of one, and can be replaced with `respondWith`.
 * A request is `{number, path, headers, body, json, events, at, status, remotePort}`, where `events` is the JSON body as
 * a list, batched or not, and `status` is set once it has been answered. `tls` is a `{key, cert}`.
 */
export function startReceiver({ respond = () => 200, tls, port = 0, hostname = "127.0.0.1" } = {}) {
  const requests = [];
  const watchers = new Set();
  let gate = Promise.withResolvers();
  let active = 0;
  let peak = 0;

  const notify = () => {
    for (const watcher of watchers) watcher();
  };

  async function record(incoming) {
    const remotePort = server.requestIP(incoming)?.port;
    const body = await incoming.text();
    const request = {
      number: requests.length + 1,
      path: incoming.url.replace(/^\w+:\/\/[^/]+/, ""),
      headers: incoming.headers.toJSON(),
      body,
      at: Date.now(),
      status: undefined,
      remotePort,
      released: gate.promise,
      get json() {
        return JSON.parse(body);
      },
      get events() {
        return [JSON.parse(body)].flat();
      },
    };
    requests.push(request);
    return request;
  }

  const server = Bun.serve({
    hostname,
    port,
    tls,
    idleTimeout: 0,
    async fetch(incoming) {
      peak = Math.max(peak, ++active);
      try {
        const request = await record(incoming);
        const answering = respond(request);
        // Those who wait for a request that is answered at once must find it among the accepted.
        if (answering instanceof Promise) notify();
        const answer = answering instanceof Promise ? await answering : answering;
        const response = answer instanceof Response ? answer : new Response(null, { status: answer });
        request.status = response.status;
        notify();
        return response;
      } finally {
        active--;
      }
    },
  });

  /** Resolves with the requests so far, once `condition(requests)` holds. */
  function waitUntil(condition, timeoutMs = WAIT_MS) {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        watchers.delete(check);
        reject(new Error(`The receiver has ${requests.length} requests and is still waiting for ${condition}`));
      }, timeoutMs);
      function check() {
        if (!condition(requests)) return;
        clearTimeout(timer);
        watchers.delete(check);
        resolve([...requests]);
      }
      watchers.add(check);
      check();
    });
  }

  /** Answers the requests that `hang` holds. */
  function release(status = 200) {
    gate.resolve(status);
    gate = Promise.withResolvers();
  }

  async function close() {
    release(503);
    await server.stop(true);
  }

  return {
    url: `${tls ? "https" : "http"}://${hostname}:${server.port}/hook`,
    port: server.port,
    requests,
    /** The most requests that were ever unanswered at once. */
    get peakConcurrency() {
      return peak;
    },
    /** The events of all requests that were answered with a 2xx. */
    get accepted() {
      return requests.filter(({ status }) => status >= 200 && status < 300).flatMap(({ events }) => events);
    },
    respondWith(script) {
      respond = script;
    },
    waitFor: (count, timeoutMs) => waitUntil(() => requests.length >= count, timeoutMs),
    waitUntil,
    release,
    close,
    [Symbol.asyncDispose]: close,
  };
}
