import { describe, expect, spyOn, test } from "bun:test";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { createAddressGuard } from "../../src/destinations/address-guard.ts";
import { createAuthority } from "../support/certificates.ts";
import { hang, startReceiver } from "../support/receiver.ts";
import { scratchFolder } from "../support/scratch.ts";
import { loopback, named, request, senderWith } from "./sender.ts";

const send = (url, parts, resolve = loopback) => senderWith({ resolve })(request(url, parts));

/** A TCP server that does `act` to each connection once the request has begun to arrive. */
function rawServer(act) {
  return Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data: act } });
}

describe("answers", () => {
  test.each([
    ...[200, 202, 204, 299].map((status) => [status, "delivered", null]),
    ...[408, 429, 500, 503, 599].map((status) => [status, "retry", "http_transient"]),
    ...[301, 302, 304, 307, 400, 401, 404, 410].map((status) => [status, "failed", "http_permanent"]),
  ])("%i is %s, and no redirect is followed", async (status, outcome, error_category) => {
    const headers = { location: "/elsewhere", "retry-after": "90" };
    await using receiver = startReceiver({ respond: () => new Response(null, { status, headers }) });
    const retry_after = outcome === "delivered" ? null : "90";
    expect(await send(receiver.url)).toMatchObject({ outcome, error_category, http_status: status, retry_after });
    expect(receiver.requests).toHaveLength(1);
  });

  const CONTINUE = "HTTP/1.1 100 Continue\r\n\r\n";
  const BUSY = "HTTP/1.1 429 Busy\r\nRetry-After: 7\r\n";
  test.each([
    ["follows a 100 Continue that nobody asked for", `${CONTINUE}${BUSY}\r\n`],
    ["follows several interim answers", `HTTP/1.1 103 Hints\r\n\r\n${CONTINUE}${CONTINUE}${BUSY}\r\n`],
    ["has bare line feeds", "HTTP/1.1 429 Busy\nRetry-After: 7\n\n"],
    ["gives its length twice", `${BUSY}content-length: 2\r\ncontent-length: 2\r\n\r\nhi`],
    ["is shorter than it says", `${BUSY}content-length: 20\r\n\r\nhi`],
    ["has a huge header", `${BUSY}cookie: ${"a".repeat(70_000)}\r\n\r\n`],
  ])("the status decides in an answer that %s", async (_, answer) => {
    using server = rawServer((socket) => socket.end(answer));
    expect(await send(`http://127.0.0.1:${server.port}`)).toMatchObject({ http_status: 429, retry_after: "7" });
  });

  test.each([
    ["endless", (controller) => controller.enqueue(new Uint8Array(65_536))],
    ["stalled", () => new Promise(() => {})],
  ])("a 200 with a body that is %s is delivered, and the connection dropped", async (_, pull) => {
    const { promise: dropped, resolve: cancel } = Promise.withResolvers();
    const start = (controller) => controller.enqueue(new Uint8Array(1));
    await using receiver = startReceiver({ respond: () => new Response(new ReadableStream({ start, pull, cancel })) });
    expect(await send(receiver.url, { timeoutMs: 600_000 })).toMatchObject({ outcome: "delivered" });
    await dropped;
  });

  test("300 MB of gzipped zeros are not inflated", async () => {
    const bomb = Buffer.concat(Array(300).fill(gzipSync(Buffer.alloc(1_000_000))));
    const headers = { "content-encoding": "gzip" };
    await using receiver = startReceiver({ respond: () => new Response(bomb, { headers }) });
    const before = process.memoryUsage.rss();
    expect(await send(receiver.url)).toMatchObject({ outcome: "delivered" });
    expect(process.memoryUsage.rss() - before).toBeLessThan(100_000_000);
  });
});

describe("no answer", () => {
  test("a receiver that hangs is a timeout", async () => {
    await using receiver = startReceiver({ respond: hang });
    expect(await send(receiver.url, { timeoutMs: 50 })).toMatchObject({ outcome: "retry", error_category: "timeout" });
  });

  test.each([
    ["hangs up", (socket) => socket.terminate()],
    ["hangs up among its headers", (socket) => socket.end("HTTP/1.1 200 OK\r\ndate: Mon")],
    ["does not speak HTTP", (socket) => socket.end("hello\r\n\r\n")],
  ])("a receiver that %s is a network failure", async (_, act) => {
    using server = rawServer(act);
    expect(await send(`http://127.0.0.1:${server.port}`)).toMatchObject({
      outcome: "retry",
      error_category: "network",
    });
  });

  test.each([
    ["fails", () => Promise.reject(new Error("SERVFAIL"))],
    ["finds nothing", async () => []],
    ["never ends", () => new Promise(() => {})],
  ])("a lookup that %s is a dns failure", async (_, resolve) => {
    const result = await send("https://receiver.test", { timeoutMs: 50 }, resolve);
    expect(result).toMatchObject({ outcome: "retry", error_category: "dns", http_status: null });
  });
});

describe("addresses", () => {
  const forbidden = { outcome: "failed", error_category: "configuration" };

  test("the name goes in the Host header, and one connection serves request after request", async () => {
    await using receiver = startReceiver({ respond: () => new Response("thanks") });
    const sender = senderWith();
    for (let sent = 0; sent < 3; sent++)
      await sender(request(`${named(receiver).replace("/hook", "//hook")}?a=1#part`));
    expect(receiver.requests[0]).toMatchObject({
      path: "//hook?a=1",
      headers: { host: `receiver.test:${receiver.port}` },
    });
    expect(new Set(receiver.requests.map(({ remotePort }) => remotePort)).size).toBe(1);
  });

  test("loopback is refused unless it is opened", async () => {
    await using receiver = startReceiver();
    const closed = senderWith({ guard: createAddressGuard([]), resolve: loopback });
    expect(await closed(request(receiver.url))).toMatchObject(forbidden);
    expect(await closed(request(named(receiver).replace("http", "https")))).toMatchObject(forbidden);
    expect(receiver.requests).toBeEmpty();
  });

  test("every answer is checked again after a failure, even with a connection at hand", async () => {
    await using receiver = startReceiver({ respond: () => 500 });
    const answers = [["127.0.0.1"], ["127.0.0.1", "::ffff:127.0.0.1"], ["::ffff:127.0.0.1"]];
    const sender = senderWith({ resolve: async () => answers.shift() });
    expect(await sender(request(named(receiver)))).toMatchObject({ http_status: 500 });
    expect(await sender(request(named(receiver)))).toMatchObject(forbidden);
    expect(await sender(request(named(receiver)))).toMatchObject(forbidden);
    expect(answers).toBeEmpty();
    expect(receiver.requests).toHaveLength(1);
  });

  test("requests share a lookup for a second, after which a name that has turned forbidden gets nothing", async () => {
    await using receiver = startReceiver();
    let nowMs = 0;
    using _clock = spyOn(performance, "now").mockImplementation(() => nowMs);
    const answers = [["127.0.0.1"], ["::ffff:127.0.0.1"]];
    const sender = senderWith({ resolve: async () => answers.shift() });
    await Promise.all([1, 2, 3].map(() => sender(request(named(receiver)))));
    nowMs = 999;
    expect(await sender(request(named(receiver)))).toMatchObject({ outcome: "delivered" });
    nowMs = 1000;
    expect(await sender(request(named(receiver)))).toMatchObject(forbidden);
    expect(receiver.requests).toHaveLength(4);
  });

  // Only Linux has a second loopback address without being set up for it.
  test.if(process.platform === "linux")("another address is tried only when no connection was made", async () => {
    // The port is chosen on the busy address, since one that is free on the other may be taken here.
    const first = rawServer((socket) => socket.terminate());
    await using receiver = startReceiver({ hostname: "127.0.0.2", port: first.port });
    const url = `http://receiver.test:${receiver.port}`;
    const options = { guard: createAddressGuard(["127.0.0.0/8"]), resolve: async () => ["127.0.0.1", "127.0.0.2"] };
    const sender = senderWith(options);
    expect(await sender(request(url))).toMatchObject({ error_category: "network" });
    expect(receiver.requests).toBeEmpty();
    expect(await sender(request(url))).toMatchObject({ outcome: "delivered" });
    first.stop(true);
    expect(await senderWith(options)(request(url))).toMatchObject({ outcome: "delivered" });
  });
});

describe("certificates", () => {
  const authority = createAuthority();
  const good = authority.issue("receiver.test");
  const trusting = { ca_pem: authority.pem };

  test.each([
    ["for the URL's name", good, named, trusting],
    ["for server_name", good, ({ url }) => url, { ...trusting, server_name: "receiver.test" }],
    ["for the URL's address", authority.issue("127.0.0.1"), ({ url }) => url, trusting],
  ])("a private certificate %s is accepted", async (_, certificate, urlOf, tls) => {
    await using receiver = startReceiver({ tls: certificate });
    expect(await send(urlOf(receiver), { tls })).toMatchObject({ outcome: "delivered" });
  });

  test.each([
    ["has expired", authority.issue("receiver.test", { expired: true }), trusting],
    ["is for another name", authority.issue("other.test"), trusting],
    ["is for the address alone", authority.issue("127.0.0.1"), trusting],
    ["is from an unknown authority", good, null],
  ])("nothing is sent to a receiver whose certificate %s", async (_, certificate, tls) => {
    await using receiver = startReceiver({ tls: certificate });
    expect(await send(named(receiver), { tls })).toMatchObject({ outcome: "retry", error_category: "tls" });
    expect(receiver.requests).toBeEmpty();
  });

  test("a connection that one destination trusts is not lent to another", async () => {
    await using receiver = startReceiver({ tls: good });
    const sender = senderWith();
    expect(await sender(request(named(receiver), { tls: trusting }))).toMatchObject({ outcome: "delivered" });
    for (const tls of [null, { ca_pem: createAuthority().pem }, { ...trusting, server_name: "other.test" }]) {
      expect(await sender(request(named(receiver), { tls }))).toMatchObject({ error_category: "tls" });
    }
  });

  /** The error category of each request, when sent by a process with this environment. */
  async function categoriesUnder(env, urls) {
    const script = `
      import { request, senderWith } from "./sender.ts";
      for (const url of ${JSON.stringify(urls)}) console.log((await senderWith()(request(url))).error_category);`;
    const child = Bun.spawn([process.execPath, "-e", script], { cwd: import.meta.dir, env, stderr: "ignore" });
    return (await child.stdout.text()).trim().split("\n");
  }

  test("the environment can neither add a proxy nor turn verification off", async () => {
    await using proxy = startReceiver();
    await using plain = startReceiver();
    await using untrusted = startReceiver({ tls: good });
    const env = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NODE_TLS_REJECT_UNAUTHORIZED: "0" };
    expect(await categoriesUnder(env, [plain.url, named(untrusted)])).toEqual(["null", "tls"]);
    expect([proxy, plain, untrusted].map(({ requests }) => requests.length)).toEqual([0, 1, 0]);
  });

  test("without ca_pem the process's own authorities are trusted, for the right name only", async () => {
    await using receiver = startReceiver({ tls: good });
    const NODE_EXTRA_CA_CERTS = join(scratchFolder(), "authority.pem");
    await Bun.write(NODE_EXTRA_CA_CERTS, authority.pem);
    expect(await categoriesUnder({ NODE_EXTRA_CA_CERTS }, [named(receiver), receiver.url])).toEqual(["null", "tls"]);
  });
});
