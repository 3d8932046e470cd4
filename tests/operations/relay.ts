import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { SOCKET_NAME } from "../../src/db/embedded/socket.ts";

/** A loopback TCP port that leads to a test database, and can be cut and mended. */
export async function startRelay(databaseUrl) {
  const { username, pathname, searchParams } = new URL(databaseUrl);
  const sockets = new Set();
  let broken = false;
  const server = createServer({ noDelay: true }, (client) => {
    if (broken) return client.destroy();
    const backend = connect(join(searchParams.get("host"), SOCKET_NAME));
    for (const [from, to] of [
      [client, backend],
      [backend, client],
    ]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address();
  return {
    port,
    url: `postgres://${username}@127.0.0.1:${port}${pathname}`,
    cut() {
      broken = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      broken = false;
    },
  };
}
