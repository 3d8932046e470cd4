/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { previewRule, type RulePreview } from "../../../fleet/alarms/preview.ts";
import { RuleDraft } from "../../../fleet/alarms/rule-input.ts";
import { Problem } from "../../../platform/errors.ts";
import { parseInput } from "../../../platform/input.ts";
import { textOf } from "../../http/form-data.ts";
import { type Answer, action, type Route } from "../../http/route.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { Callout } from "../../ui/blocks.tsx";
import { refusalLines } from "../../ui/faults.ts";
import { LivePreview, Section } from "../../ui/form.tsx";
import { Table } from "../../ui/table.tsx";
import { ShortTime } from "../../ui/time.tsx";
import { count, plural } from "../../ui/words.ts";
import { Lasted } from "./parts.tsx";
import { draftOf } from "./rule-fields.tsx";

const HERE = "/alarm-rules/preview";
const SHOWN = 8;

export const Preview: FC = () => (
  <Section title="Over the last day" about="What this rule would have raised on the stored readings. Nothing is sent.">
    <LivePreview path={HERE} delayMs={500} />
  </Section>
);

const Outcome: FC<{ of: RulePreview }> = ({ of }) => (
  <>
    {of.warnings.map(({ message }) => (
      <Callout tone="warn">{message}</Callout>
    ))}
    <p>
      <strong>{of.alarm_count === 0 ? "No alarm" : plural(of.alarm_count, "alarm")}</strong> from{" "}
      {plural(of.readings_checked, "reading")} of {plural(of.devices_checked, "device")}.
      {of.sampled &&
        ` That is a sample: ${count(of.devices_in_scope)} are in scope, and not all of their readings were checked.`}
    </p>
    {of.alarms.length > 0 && (
      <div class="card">
        <Table
          label="Alarms that it would have raised"
          rows={of.alarms.slice(0, SHOWN)}
          columns={[
            { head: "Device", cell: (alarm) => alarm.device_name, look: "wrap" },
            { head: "Raised", cell: (alarm) => <ShortTime at={alarm.raised_at} />, look: "tight whole" },
            { head: "Lasted", cell: (alarm) => <Lasted of={alarm} />, look: "tight whole" },
          ]}
        />
      </div>
    )}
  </>
);

async function preview({ app, actor, form }: MemberVisit): Promise<Answer> {
  if (!textOf(form, "when")) return <p class="muted">Add a condition to see it.</p>;
  try {
    return <Outcome of={await previewRule(app, actor, parseInput(RuleDraft, draftOf(form)))} />;
  } catch (error) {
    // Half-typed input is the usual case here, and no failure of the request.
    if (!(error instanceof Problem)) throw error;
    return <Callout tone="warn">{refusalLines(error, new Map(), form).join(" ")}</Callout>;
  }
}

export const previewRoute: Route = { ...action(HERE, "admin", preview), onlyShows: () => true };
