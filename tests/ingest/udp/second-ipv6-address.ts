// Run in a network namespace whose loopback also has fd00::2. Asks that address from ::1, and prints who answered.
import { openSocket } from "../../../src/ingest/udp/socket.ts";
import { createLog } from "../../../src/platform/log.ts";

const gateway = await openSocket({ host: "::", port: 0 }, createLog("silent"), (datagram) =>
  gateway.send([{ bytes: datagram.bytes, to: datagram }]),
);
const answer = Promise.withResolvers();
const device = await Bun.udpSocket({
  hostname: "::1",
  socket: { data: (_socket, _bytes, _port, address) => answer.resolve(address) },
});
device.send("hello", gateway.port, "fd00::2");
console.log(await answer.promise);
device.close();
await gateway.close();
