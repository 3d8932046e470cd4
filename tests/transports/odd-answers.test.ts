import { expect, test } from "bun:test";
import { until } from "../support/until.ts";
import { OK, startRawReceiver } from "./raw-receiver.ts";
import { request, senderWith } from "./sender.ts";

const BUSY = "HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n";
const CHUNKED = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
const MANY_HEADERS = Array.from({ length: 100 }, (_, n) => `x-${n}: ${n}\r\n`).join("");

/** Each answer, with the status that it must be read as. */
const ANSWERS = {
  "interim answers first": [`HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nlink: </a>\r\n\r\n${OK}`, 200],
  "an interim answer, then malformed headers": [
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nbad header\r\n\r\n",
    200,
  ],
  "an offer to upgrade": ["HTTP/1.1 200 OK\r\nconnection: upgrade\r\nupgrade: h2\r\ncontent-length: 0\r\n\r\n", 200],
  "a switch of protocol": ["HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n\0\0\0", 101],
  "no reason and bare line feeds": ["HTTP/1.1 202\ncontent-length: 0\n\n", 202],
  "two lengths": ["HTTP/1.1 200 OK\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab", 200],
  "a body that never comes": ["HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n", 200],
  "a body with no length": ["HTTP/1.0 200 OK\r\n\r\nfine", 200],
  "a broken chunk": [`${CHUNKED}zz\r\n`, 200],
  trailers: [`${CHUNKED}1\r\na\r\n0\r\nretry-after: 3000\r\n\r\n`, 200],
  "a hundred headers": [`HTTP/1.1 200 OK\r\n${MANY_HEADERS}content-length: 0\r\n\r\n`, 200],
  "an unassigned status": ["HTTP/1.1 999 Odd\r\ncontent-length: 0\r\n\r\n", 999],
  "a status below 100": ["HTTP/1.1 000 Odd\r\ncontent-length: 0\r\n\r\n", null],
  "another protocol": ["SSH-2.0-OpenSSH\r\n", null],
};

async function dribble(socket, text) {
  for (const [piece] of text.matchAll(text.length > 200 ? /.{1,97}/gs : /./gs)) {
    socket.write(piece);
    await new Promise(setImmediate);
  }
}

const WRITERS = { "at once": (socket, text) => socket.write(text), "in pieces": dribble };
const CASES = Object.keys(ANSWERS).flatMap((name) => Object.keys(WRITERS).map((how) => [name, how]));

test.each(CASES)("%s, %s: the status decides, and nothing passes to the next request", async (name, how) => {
  const [text, status] = ANSWERS[name];
  using receiver = startRawReceiver((socket) =>
    receiver.requests.length === 1 ? WRITERS[how](socket, text) : socket.write(BUSY),
  );
  const send = senderWith();
  const first = await send(request(receiver.url));
  expect(first.http_status).toBe(status);
  if (status === null) expect(first.error_category).toBe("network");

  const second = await send(request(receiver.url));
  expect(second).toMatchObject({ http_status: 503, retry_after: null });
  expect(second.raw.headers).toEqual(["content-length", "0"]);
});

test("a second answer to one request is neither kept as its body nor given to the next", async () => {
  const twice = "HTTP/1.1 500 No\r\ncontent-length: 3\r\n\r\noneHTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\ntwo";
  using receiver = startRawReceiver((socket) => socket.write(twice));
  const send = senderWith();
  for (const connection of [1, 2]) {
    const { http_status, raw } = await send(request(receiver.url));
    expect([http_status, Buffer.concat(raw.body).toString()]).toEqual([500, "one"]);
    expect(receiver.requests.at(-1).connection).toBe(connection);
  }
});

test("the limit on headers is for each answer, not for the connection", async () => {
  const padded = OK.replace("\r\n", `\r\nx-padding: ${"x".repeat(10_000)}\r\n`);
  using receiver = startRawReceiver((socket) => socket.write(padded));
  const send = senderWith();
  for (let sent = 0; sent < 20; sent++) await send(request(receiver.url));
  expect(receiver.requests.at(-1)).toMatchObject({ connection: 1, nth: 20 });
});

test("a request that can't be written leaves no connection open", async () => {
  using receiver = startRawReceiver();
  const send = senderWith({ idleMs: 3_600_000 });
  await send(request(receiver.url));
  await expect(send(request(receiver.url, { headers: { "x-a": "b\r\nx-c: d" } }))).rejects.toThrow("line break");
  await until(() => receiver.open.size === 0);
  expect(receiver.requests).toHaveLength(1);
});
