/** Three significant digits. */
export const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const perSecond = (value) => `${figure(value)}/s`;
export const millis = (value) => `${figure(value)} ms`;
export const megabytes = (value) => `${figure(value)} MB`;
export const bytes = (value) => `${figure(value)} bytes`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const atLeast = (bound) => ({ text: `at least ${bound}`, holds: (value) => value >= bound });
export const atMost = (bound) => ({ text: `at most ${bound}`, holds: (value) => value <= bound });
export const under = (bound) => ({ text: `under ${bound}`, holds: (value) => value < bound });

/** A line of the table for a figure that has a target of its own. */
export function measured(work, value, show, target) {
  return { work, ours: show(value), target: target.text, met: target.holds(value) };
}

/** A line of the table for a ratio. */
export function compared(work, { ours, baseline, ratio }, show, target = undefined) {
  const line = { work, ours: show(ours), baseline: show(baseline), ratio: figure(ratio) };
  return { ...line, target: target?.text, met: target && Number.isFinite(ratio) && target.holds(ratio) };
}

export function tableLine({ work, ours, baseline, ratio, target, met }) {
  const verdict = met === undefined ? undefined : met ? "met" : "**not met**";
  return `| ${[work, ours, baseline, ratio, target, verdict].map((cell) => cell ?? "").join(" | ")} |`;
}

export function table(lines) {
  const head = "| Work | Waybill | Compared with | Ratio | Target | Result |\n| --- | --- | --- | --- | --- | --- |";
  return [head, ...lines.map(tableLine)].join("\n");
}
