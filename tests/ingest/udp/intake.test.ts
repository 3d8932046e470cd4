import { expect, test } from "bun:test";
import { createIntake } from "../../../src/ingest/udp/intake.ts";
import { createSenders } from "../../../src/ingest/udp/senders.ts";
import { THERMOMETER } from "../../support/client.ts";
import { framesOf } from "../../support/udp.ts";
import { startWaybill } from "../../support/waybill.ts";

test("frames that waited for a new slot are shed when the waiting room has filled meanwhile", async () => {
  await using wb = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
  const ws = await wb.createWorkspace();
  const { credential, profile_id } = await ws.createDevice();
  const senders = createSenders(wb.app);
  await senders.load([credential.wire_id]);
  await ws.put(`/v1/profiles/${profile_id}/slots/1`, THERMOMETER);

  const [added, counted] = [[], []];
  const intake = createIntake(wb.app, senders, {
    hasRoom: () => added.length < 2,
    add: (arrival) => added.push(arrival.header.sequence),
    count: (result) => counted.push(result),
  });
  for (const sequence of [0, 1, 2, 3]) {
    const bytes = Buffer.from(framesOf(credential)(sequence, { temperature: 1 }, { slot: 1 }).bytes);
    intake.receive({ bytes, port: 1, address: "127.0.0.1", receivedMs: Date.now() });
  }
  await intake.drained();
  expect({ added, counted }).toEqual({ added: [0, 1], counted: ["shed", "shed"] });
});
