import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { workspaceClient } from "../support/client.ts";
import { createEmptyDatabase } from "../support/database.ts";
import { serveWaybill } from "../support/process.ts";
import { startReceiver } from "../support/receiver.ts";
import { scratchFolder } from "../support/scratch.ts";
import { openUdp } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";
import { createFleet, expectDeliveries } from "./traffic.ts";

// These tests run the commands of docs/operations.md, and hold its account of what a restore means.
test.skipIf(!Bun.which("pg_dump"))("a dump of a running server restores to that moment", async () => {
  await using receiver = startReceiver();
  await using original = await startWaybill();
  const { workspace, device, frame } = await createFleet(original, receiver);
  const [destination] = (await workspace.get("/v1/destinations")).data;
  await workspace.post(`/v1/destinations/${destination.id}/pause`);
  const udp = await original.udp();
  await udp.confirm(frame(0));

  const dump = join(scratchFolder(), "waybill.dump");
  await $`pg_dump --format=custom --file=${dump} ${original.database.url}`;

  await workspace.post(`/v1/destinations/${destination.id}/resume`);
  await receiver.waitFor(1);
  await udp.confirm(frame(1));
  await until(() => receiver.accepted.length >= 2);
  await original.stop();

  const database = await createEmptyDatabase();
  await $`pg_restore --no-owner --no-privileges --single-transaction --dbname=${database.url} ${dump}`;
  await using restored = await startWaybill({ database });
  const again = restored.workspace(workspace);
  const readings = async () => (await again.get(`/v1/devices/${device.id}/readings`)).data;

  // The replay window came back with the dump: the first frame is known, and the later one is not.
  await udp.confirm(frame(0), restored.udpPort);
  expect(await readings()).toHaveLength(1);
  await udp.confirm(frame(1), restored.udpPort);
  expect(await readings()).toHaveLength(2);

  await again.post(`/v1/destinations/${destination.id}/resume`);
  await until(() => receiver.accepted.length >= 4);
  const [queued, later] = receiver.accepted;
  const repeatOf = (event) => receiver.accepted.slice(2).find((e) => e.resource.version === event.resource.version);
  expect(repeatOf(queued)).toEqual(queued);
  expect(repeatOf(later).id).not.toBe(later.id);
});

test("a copy of a stopped server's data folder runs in another place", async () => {
  const [folder, copy] = [scratchFolder(), join(scratchFolder(), "copy")];
  const envFor = (dataDir) => ({ ...testEnv(""), WAYBILL_MASTER_KEY: "", WAYBILL_DATA_DIR: dataDir });
  await using receiver = startReceiver();
  await using original = await serveWaybill(envFor(folder));
  using udp = await openUdp(original.udpPort);
  const { workspace, device, frame } = await expectDeliveries(original, receiver, udp);
  await original.stop();

  // Without -a, as a hurried operator would: root's copy then has the wrong owner.
  await $`/bin/cp -R ${folder} ${copy}`;
  expect(existsSync(join(copy, "master.key"))).toBe(true);

  await using restored = await serveWaybill(envFor(copy));
  await udp.confirm(frame(1), restored.udpPort);
  await receiver.waitFor(3);
  const again = workspaceClient(restored.url, workspace.id, workspace.key);
  expect((await again.get(`/v1/devices/${device.id}/readings`)).data).toHaveLength(2);
});
