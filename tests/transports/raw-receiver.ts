export const OK = "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

/**
 * A receiver that shows its connections. `act(socket, request)` is called for each whole request, which is
 * `{connection, nth, text}`: the number of its connection, and its own number on that connection, both from 1.
 */
export function startRawReceiver(act = (socket) => socket.write(OK)) {
  const requests = [];
  const open = new Set();
  let connections = 0;
  const server = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: {
      open(socket) {
        socket.data = { connection: ++connections, nth: 0, text: "" };
        open.add(connections);
      },
      close: (socket) => void open.delete(socket.data.connection),
      data(socket, bytes) {
        socket.data.text += bytes.toString("latin1");
        const [head, body] = socket.data.text.split("\r\n\r\n");
        if (body === undefined || body.length < Number(/content-length: (\d+)/.exec(head)[1])) return;
        socket.data.nth += 1;
        requests.push({ ...socket.data });
        socket.data.text = "";
        act(socket, requests.at(-1));
      },
    },
  });
  return { url: `http://127.0.0.1:${server.port}/hook`, requests, open, [Symbol.dispose]: () => server.stop(true) };
}

/** Answers a connection's first request, and hangs up on its second in the given way. */
export const closingOnReuse =
  (how) =>
  (socket, { nth }) =>
    nth === 1 ? socket.write(OK) : socket[how]();
