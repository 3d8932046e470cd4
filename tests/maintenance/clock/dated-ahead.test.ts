import { expect, test } from "bun:test";
import { startReceiver } from "../../support/receiver.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";
import { clean, storedEvents } from "../cleaning.ts";
import { DAY, jump, letPass, numbersAt, statusesOf } from "./scene.ts";

test.each(["none", "resource"])(
  "an event that is dated ahead holds back no later one's expiry (ordering: %s)",
  async (ordering) => {
    await using wb = await startWaybill();
    await using receiver = startReceiver();
    const ws = await wb.createWorkspace();
    const { id } = await ws.createDestination(receiver, { event_types: ["order.*"], ordering });
    const publish = (n) => ws.publish({ n }, { resource: { type: "order", id: "A" } });
    await ws.post(`/v1/destinations/${id}/pause`);
    await jump(wb, 100 * DAY);
    await publish(1);
    await jump(wb, -100 * DAY);
    await publish(2);

    await letPass(wb, 8 * DAY);
    await clean(wb);
    expect(await statusesOf(ws)).toEqual(["pending", "payload_expired"]);
    await letPass(wb, 25 * DAY);
    await clean(wb);
    expect(await storedEvents(wb)).toMatchObject({ events: 1, payloads: 1 });

    await publish(3);
    await ws.post(`/v1/destinations/${id}/resume`);
    await until(async () => (await ws.get(`/v1/destinations/${id}/health`)).backlog === 0);
    expect(numbersAt(receiver)).toEqual([1, 3]);
  },
);
