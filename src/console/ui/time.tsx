/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { useVisit } from "./context.ts";
import { roughly } from "./words.ts";
import { inZone, type Moment, offsetName } from "./zones.ts";

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

function useWritten(at: Moment, smallestUnit: "second" | "millisecond"): string {
  const { zone, nowMs } = useVisit();
  const local = inZone(at, zone);
  const year = local.year === inZone(nowMs, zone).year ? "" : ` ${local.year}`;
  const clock = local.toPlainTime().toString({ smallestUnit });
  return `${local.day} ${MONTHS[local.month - 1]}${year}, ${clock} ${offsetName(local)}`;
}

export const Time: FC<{ at: Moment; precise?: boolean }> = ({ at, precise }) => (
  <time datetime={new Date(at).toISOString()}>{useWritten(at, precise ? "millisecond" : "second")}</time>
);

/** For a crowded table: today's times go without their date and zone, which the tooltip has. */
export const ShortTime: FC<{ at: Moment }> = ({ at }) => {
  const { zone, nowMs } = useVisit();
  const local = inZone(at, zone);
  if (!local.toPlainDate().equals(inZone(nowMs, zone).toPlainDate())) return <Time at={at} />;
  return (
    <time datetime={new Date(at).toISOString()} title={useWritten(at, "second")}>
      {local.toPlainTime().toString({ smallestUnit: "second" })}
    </time>
  );
};

export const Ago: FC<{ at: Moment | null; never?: string }> = ({ at, never = "Never" }) => {
  if (at === null) return <span class="muted">{never}</span>;
  const ms = useVisit().nowMs - new Date(at).getTime();
  const text = Math.abs(ms) < 1000 ? "just now" : ms > 0 ? `${roughly(ms)} ago` : `in ${roughly(-ms)}`;
  return (
    <time datetime={new Date(at).toISOString()} title={useWritten(at, "second")}>
      {text}
    </time>
  );
};

export const Countdown: FC<{ to: Moment }> = ({ to }) => {
  const ms = Math.max(0, new Date(to).getTime() - useVisit().nowMs);
  const seconds = Math.ceil(ms / 1000);
  return (
    <time datetime={new Date(to).toISOString()} data-countdown={ms}>
      {Math.floor(seconds / 60)}:{String(seconds % 60).padStart(2, "0")}
    </time>
  );
};
