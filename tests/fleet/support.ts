import { afterAll, beforeAll } from "bun:test";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

/** One server for a file's tests, each of which makes a workspace of its own. */
export function sharedWaybill() {
  const shared = {} as Awaited<ReturnType<typeof startWaybill>>;
  beforeAll(async () => void Object.assign(shared, await startWaybill()));
  afterAll(() => shared.dispose());
  return shared;
}

/** Sends a frame and gives the refusal that the device then shows for it. */
export function refusalOf(ws, udp, device, frame) {
  const bytes = Buffer.from(frame.bytes);
  udp.send(frame);
  return until(async () => {
    const { last_refusal: refusal } = await ws.get(`/v1/devices/${device.id}`);
    return refusal?.wire_id === bytes.readUInt32BE(1) && refusal.sequence === bytes.readUInt32BE(5) && refusal;
  });
}

export async function allPages(ws, path) {
  const rows = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await ws.get(cursor ? `${path}&cursor=${cursor}` : path);
    rows.push(...page.data);
    cursor = page.next_cursor;
  }
  return rows;
}
