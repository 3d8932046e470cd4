import { until } from "../../support/until.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const jumpsLogged = (wb) => wb.logs.filter(({ msg }) => msg === "the database's clock jumped");

/** Makes the clock jump, and waits until Waybill has dealt with it. */
export async function jump(wb, ms) {
  await wb.stepClock(ms);
  await wb.clockWatched();
}

export async function letPass(wb, ms) {
  await wb.advanceClock(ms);
  await wb.clockWatched();
}

export const deliveriesOf = async (ws, query = "") => (await ws.get(`/v1/deliveries?${query}`)).data;
export const statusesOf = async (ws) => (await deliveriesOf(ws)).map((each) => each.terminal_reason ?? each.status);
export const untilAll = (ws, status) => until(async () => (await statusesOf(ws)).every((each) => each === status));
export const numbersAt = (receiver) => receiver.accepted.map(({ payload }) => payload.n).sort();
