import { DAY_MS, HOUR_MS, iso, MINUTE_MS } from "../platform/time.ts";
import { type ClockReport, FURTHEST_AHEAD_MS, isBelieved, reportedMs } from "../protocol/reading-time.ts";
import { counted } from "./advice.ts";

export type ClockFinding = {
  state: "ok" | "problem" | "unknown";
  text: string;
  /** Whether the slot's definition is the likely cause, and not the device. */
  blamesSlot?: boolean;
};

const ZONE_STEP_MS = 15 * MINUTE_MS;
const WIDEST_ZONE_MS = 14 * HOUR_MS;
const NTP_EPOCH_MS = Date.UTC(1900, 0, 1);
/** Epochs that firmware often counts from: embedded C libraries and MicroPython, GPS, and NTP. */
const OTHER_EPOCHS_MS = [Date.UTC(2000, 0, 1), Date.UTC(1980, 0, 6), NTP_EPOCH_MS];
const UNITS = [
  { name: "seconds", ms: 1000, setting: "s" },
  { name: "milliseconds", ms: 1, setting: "ms" },
  { name: "microseconds", ms: 1e-3 },
  { name: "nanoseconds", ms: 1e-6 },
];

function span(ms: number): string {
  if (ms >= 2 * DAY_MS) return counted(Math.round(ms / DAY_MS), "day");
  if (ms >= HOUR_MS) return counted(Math.round((ms / HOUR_MS) * 10) / 10, "hour");
  return counted(Math.round(ms / MINUTE_MS), "minute");
}

function looksLikeTimeZone(offsetMs: number): boolean {
  const nearest = Math.round(offsetMs / ZONE_STEP_MS) * ZONE_STEP_MS;
  return nearest >= HOUR_MS && nearest <= WIDEST_ZONE_MS && Math.abs(offsetMs - nearest) <= 2 * MINUTE_MS;
}

function causeOfDisbelief(report: ClockReport): Omit<ClockFinding, "state"> {
  const { value, unit, receivedMs } = report;
  if (value === null) return { text: "Its time field held no number. Check how the firmware reads its clock." };
  const ms = reportedMs(report);
  const meant = UNITS.find((each) => isBelieved(value * each.ms, receivedMs + DAY_MS) && each.setting !== unit);
  if (meant) {
    const cure = meant.setting ? `Publish a slot with the unit "${meant.setting}", or convert` : "Convert";
    return {
      text: `Its time field held ${value}, which looks like ${meant.name}, but the slot's unit is "${unit}". ${cure} the value on the device.`,
      blamesSlot: meant.setting !== undefined,
    };
  }
  const epochMs = OTHER_EPOCHS_MS.find((each) => Math.abs(each + ms - receivedMs) <= DAY_MS);
  if (epochMs !== undefined) {
    const year = new Date(epochMs).getUTCFullYear();
    return { text: `Its clock seems to count from ${year}. Send Unix time, which counts from 1970.` };
  }
  if (ms < receivedMs) {
    const date = ms >= NTP_EPOCH_MS ? iso(ms).slice(0, 10) : value;
    return {
      text: `Its clock said ${date}, so it was probably never set, or counts from start-up. Set it before the first reading.`,
    };
  }
  const aheadMs = ms - receivedMs;
  if (aheadMs > 100 * 365 * DAY_MS) {
    return { text: `Its time field held ${value}, which is no Unix time. Check that the slot names the right field.` };
  }
  const cure = looksLikeTimeZone(aheadMs)
    ? "It probably sends local time: send UTC."
    : "Set it, or check the database's clock if other devices are ahead too.";
  return { text: `Its clock was ${span(aheadMs)} ahead. ${cure}` };
}

/** Judges a device's clock by its last reading that had a time field. `newestMs` is its latest believed time. */
export function judgeClock(hasTimeField: boolean, report: ClockReport | null, newestMs: number): ClockFinding {
  if (!hasTimeField) return { state: "ok", text: "Its readings are dated on arrival, so its clock is not used." };
  if (!report) return { state: "unknown", text: "No reading has shown its clock yet." };
  const ms = reportedMs(report);
  if (!isBelieved(ms, report.receivedMs)) {
    const cause = causeOfDisbelief(report);
    return { ...cause, state: "problem", text: `${cause.text} Until then its readings are dated on arrival.` };
  }
  const behindMs = report.receivedMs - ms;
  if (ms < newestMs) {
    return {
      state: "unknown",
      text: `Its last reading was marked late, since an earlier one is dated ${iso(newestMs)}. Either the device is sending buffered readings, or its clock was set back.`,
    };
  }
  if (behindMs <= FURTHEST_AHEAD_MS) return { state: "ok", text: "Its clock agrees with the database's." };
  const fault = looksLikeTimeZone(behindMs) ? "it sends local time in place of UTC" : "its clock is slow";
  return {
    state: "unknown",
    text: `Its last reading was dated ${span(behindMs)} before it arrived. Either it was buffered, or ${fault}.`,
  };
}
