import { plural, roughly } from "../platform/words.ts";
import type { Forecast } from "./forecast.ts";

const NAMES_SHOWN = 5;

function whenRefused(secondsLeft: number | null): string {
  if (secondsLeft === null) return "Little room is left before what it wants is refused.";
  if (secondsLeft === 0) return "There is no room left, so what it wants is refused.";
  return `At this rate, what it wants is refused in ${roughly(secondsLeft * 1000)}.`;
}

/** The time left, and who else would suffer. */
export function describeForecast({ seconds_left, affected_destinations: affected }: Forecast): string {
  if (affected.length === 0) return whenRefused(seconds_left);
  const names = affected.slice(0, NAMES_SHOWN).map(({ name }) => `"${name}"`);
  if (affected.length > NAMES_SHOWN) names.push(plural(affected.length - NAMES_SHOWN, "other"));
  return `${whenRefused(seconds_left)} ${new Intl.ListFormat("en").format(names)} would miss refused events too.`;
}
