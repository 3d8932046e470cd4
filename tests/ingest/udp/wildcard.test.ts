import { describe, expect, test } from "bun:test";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { openSocket } from "../../../src/ingest/udp/socket.ts";
import { createLog } from "../../../src/platform/log.ts";
import { runWaybill } from "../../support/process.ts";
import { framesOf, openUdp } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

const isLinux = process.platform === "linux";
const hasIpv6 = networkInterfaces().lo?.some(({ address }) => address === "::1");
const SECOND_IPV6 = "ip link set lo up && ip address add fd00::2/128 dev lo nodad";
const inNamespace = (script) => ["unshare", "--net", "--map-root-user", "sh", "-c", script];
const hasNamespaces = isLinux && Bun.which("unshare") && Bun.spawnSync(inNamespace(SECOND_IPV6)).success;

/** Sends a datagram from the first loopback address, and gives the reply with the address that it came from. */
async function ask(address, port, bytes) {
  const reply = Promise.withResolvers();
  const socket = await Bun.udpSocket({
    hostname: address.includes(":") ? "::1" : "127.0.0.1",
    socket: { data: (_socket, data, _port, from) => reply.resolve({ from, hex: data.toString("hex") }) },
  });
  socket.send(bytes, port, address);
  return reply.promise.finally(() => socket.close());
}

describe.skipIf(!isLinux).each([
  ["the default host", "", ["127.0.0.1", "127.0.0.2", "127.9.8.7", ...(hasIpv6 ? ["::1"] : [])]],
  ["0.0.0.0", "0.0.0.0", ["127.0.0.1", "127.0.0.2"]],
])("with %s", (_name, host, addresses) => {
  test("each receipt comes from the address that its frame was sent to", async () => {
    await using wb = await startWaybill({ env: { WAYBILL_UDP_HOST: host } });
    const frame = framesOf((await (await wb.createWorkspace()).createDevice()).credential);

    const replies = await Promise.all(addresses.map((address, n) => ask(address, wb.udpPort, frame(n).bytes)));

    expect(replies).toEqual(addresses.map((from, n) => ({ from, hex: frame(n).receipt })));
  });

  test("datagrams of any size name their sender, a closed port costs no other reply, and closing frees the port", async () => {
    const seen = [];
    const open = (port) =>
      openSocket({ host: host || "::", port }, createLog("silent"), (datagram) => {
        seen.push([datagram.address, datagram.bytes.length]);
        gateway.send([{ bytes: datagram.bytes.subarray(0, 2), to: datagram }]);
      });
    const gateway = await open(0);
    using staying = await openUdp(gateway.port);
    for (const size of [0, 1400, 9000]) {
      using gone = await openUdp(gateway.port);
      gone.send(Buffer.alloc(size));
    }
    const sent = Array.from({ length: 150 }, (_, n) => Buffer.from([0, n]));
    for (const bytes of sent) staying.send(bytes);

    await until(() => staying.replies.length === sent.length);
    expect(staying.replies).toEqual(sent.map((bytes) => bytes.toString("hex")));
    expect(seen.slice(0, 3)).toEqual([0, 1400, 2048].map((size) => ["127.0.0.1", size]));
    await gateway.close();
    await (await open(gateway.port)).close();
  });
});

test.skipIf(!hasNamespaces)("a datagram to a second IPv6 address is answered from it", async () => {
  const script = join(import.meta.dir, "second-ipv6-address.ts");
  const command = inNamespace(`${SECOND_IPV6} && exec "$0" "$1"`);
  expect(await runWaybill([process.execPath, script], { command })).toMatchObject({ code: 0, stdout: "fd00::2\n" });
});
