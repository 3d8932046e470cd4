import { describe, expect, spyOn, test } from "bun:test";
import { until } from "../support/until.ts";
import { closingOnReuse, OK, startRawReceiver } from "./raw-receiver.ts";
import { request, senderWith } from "./sender.ts";

const connectionsOf = ({ requests }) => requests.map(({ connection }) => connection);

describe("kept connections", () => {
  test("one that stays idle is closed", async () => {
    using receiver = startRawReceiver();
    const send = senderWith({ idleMs: 20 });
    await send(request(receiver.url));
    await until(() => receiver.open.size === 0);
    expect(await send(request(receiver.url))).toMatchObject({ outcome: "delivered" });
  });

  test("at the bound, the longest idle makes room", async () => {
    using first = startRawReceiver();
    using second = startRawReceiver();
    using third = startRawReceiver();
    const send = senderWith({ maxConnections: 2 });
    for (const { url } of [first, second, first, third, first]) await send(request(url));
    await until(() => second.open.size === 0);
    expect(connectionsOf(first)).toEqual([1, 1, 1]);
    expect(third.open.size).toBe(1);
  });

  test("one whose request timed out is closed, so its late answer can't pass for the next request's", async () => {
    using receiver = startRawReceiver((socket, { nth }) => nth === 1 && socket.write(OK));
    const send = senderWith();
    await send(request(receiver.url));
    const result = await send(request(receiver.url, { timeoutMs: 50 }));
    expect(result.error_category).toBe("timeout");
    expect(result.stale_connection).toBeUndefined();
    await until(() => receiver.open.size === 0);
  });

  test("a receiver that closes after each answer gets a new one each time", async () => {
    using receiver = startRawReceiver((socket) => socket.end(OK.replace("\r\n", "\r\nconnection: close\r\n")));
    const send = senderWith();
    for (let sent = 0; sent < 3; sent++) expect((await send(request(receiver.url))).outcome).toBe("delivered");
    expect(connectionsOf(receiver)).toEqual([1, 2, 3]);
  });
});

describe("stale connections", () => {
  test.each(["end", "terminate"])("a %s on reuse is stale, and the repeat takes no kept connection", async (how) => {
    using receiver = startRawReceiver(closingOnReuse(how));
    const send = senderWith();
    const sendEvent = (delivery_id) => send(request(receiver.url, { events: [{ delivery_id }] }));
    await sendEvent("a");
    expect(await sendEvent("b")).toMatchObject({ outcome: "retry", error_category: "network", stale_connection: true });
    await sendEvent("c");
    expect(await sendEvent("b")).toMatchObject({ outcome: "delivered" });
    expect(connectionsOf(receiver)).toEqual([1, 1, 2, 3]);
  });

  test("a hang-up is not stale on a new connection, in mid-answer, or after the receiver had time to work", async () => {
    let nowMs = 0;
    using _clock = spyOn(performance, "now").mockImplementation(() => nowMs);
    const script = [
      (socket) => socket.end(),
      (socket) => socket.write(OK),
      (socket) => socket.end("HTTP/1"),
      (socket) => socket.write(OK),
      (socket) => {
        nowMs += 5000;
        socket.end();
      },
    ];
    using receiver = startRawReceiver((socket) => script.shift()(socket));
    const send = senderWith();
    const results = [];
    while (script.length > 0) results.push(await send(request(receiver.url)));
    expect(results.map((result) => result.error_category)).toEqual(["network", null, "network", null, "network"]);
    expect(results.filter((result) => result.stale_connection)).toBeEmpty();
  });
});
