export type Moment = Date | string | number;

const WALL_CLOCK = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?)?$/;

export function isZone(name: string | undefined): name is string {
  try {
    return Boolean(name && /^[A-Za-z][\w/+-]{0,63}$/.test(name) && new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}

export function inZone(moment: Moment, zone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(new Date(moment).getTime()).toZonedDateTimeISO(zone);
}

/** Such as `UTC` or `UTC+9`. Abbreviations are ambiguous; offsets are not. */
export function offsetName({ offset }: Temporal.ZonedDateTime): string {
  return offset === "+00:00" ? "UTC" : `UTC${offset.replace(/^(.)0/, "$1").replace(/:00$/, "")}`;
}

/** Gives a form's day or time the zone's offset. Anything else is left for the schema to judge. */
function withOffset(text: string, zone: string): string {
  if (!WALL_CLOCK.test(text)) return text;
  try {
    return Temporal.PlainDateTime.from(text).toZonedDateTime(zone).toString({ timeZoneName: "never" });
  } catch {
    return text;
  }
}

/** The value for a `datetime-local` input. */
export function wallClock(text: string | undefined, zone: string): string | undefined {
  const ms = Date.parse(withOffset(text ?? "", zone).replace(/ (?=\d\d:\d\d$)/, "+"));
  return Number.isNaN(ms) ? undefined : inZone(ms, zone).toPlainDateTime().toString({ smallestUnit: "second" });
}

/** A query whose `from` and `to` mean the same to every reader. */
export function withOffsets(query: Record<string, string>, zone: string): Record<string, string> {
  const { from, to } = query;
  return { ...query, ...(from && { from: withOffset(from, zone) }), ...(to && { to: withOffset(to, zone) }) };
}
