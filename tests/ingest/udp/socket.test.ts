import { expect, test } from "bun:test";
import { countReadings } from "../../support/history.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

test("receipts to closed ports cost no other device its own", async () => {
  await using wb = await startWaybill();
  const ws = await wb.createWorkspace();
  const [gone, staying] = [
    framesOf((await ws.createDevice()).credential),
    framesOf((await ws.createDevice()).credential),
  ];
  const udp = await wb.udp();
  for (let sequence = 0; sequence < 100; sequence += 1) {
    const closing = await wb.udp();
    closing.send(gone(sequence));
    closing.close();
    // Half of them go in groups of their own, and half share one.
    if (sequence < 50) await udp.confirm(staying(sequence));
    else udp.send(staying(sequence));
  }
  await until(() => new Set(udp.replies).size === 100);
  expect(await countReadings(ws)).toBe(200);
});

test("a burst from 5,000 devices is fully acknowledged, at once if the kernel grants the buffer", async () => {
  await using wb = await startWaybill();
  const ws = await wb.createWorkspace();
  const csv = ["name", ...Array.from({ length: 5000 }, (_, index) => `meter-${index}`)].join("\n");
  const { body } = await ws.call("POST", `/v1/devices/import?profile_id=${await ws.createProfile()}`, csv, {
    "content-type": "text/csv",
  });
  let unanswered = body.data.map((device) => framesOf(device.credential)(0));
  const { receive_buffer_bytes } = wb.logs.find((line) => line.msg.startsWith("gateway listening"));
  const udp = await wb.udp();

  for (const frame of unanswered) udp.send(frame);
  if (receive_buffer_bytes >= 8 * 1024 * 1024) await until(() => udp.replies.length === 5000);
  await until(() => {
    const replies = new Set(udp.replies);
    unanswered = unanswered.filter((frame) => !replies.has(frame.receipt));
    for (const frame of unanswered.slice(0, 200)) udp.send(frame);
    return unanswered.length === 0;
  });
  expect(await countReadings(ws)).toBe(5000);
});
