/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { type PreviewedEvent, PreviewRequest, previewDestination } from "../../../diagnostics/preview.ts";
import { Problem } from "../../../platform/errors.ts";
import { parseInput } from "../../../platform/input.ts";
import { textOf } from "../../http/form-data.ts";
import { type Answer, action, type Route } from "../../http/route.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { Badge, Callout } from "../../ui/blocks.tsx";
import { refusalLines } from "../../ui/faults.ts";
import { LivePreview, Section } from "../../ui/form.tsx";
import { ShortTime } from "../../ui/time.tsx";
import { contentOf } from "./input.ts";

const HERE = "/destinations/preview";
const SHOWN_EVENTS = 3;
const SHOWN_CHARACTERS = 4000;

export const Preview: FC = () => (
  <Section
    title="Preview"
    about="The rule and the template, tried on the newest events of these types. Nothing is sent."
  >
    <LivePreview path={HERE} delayMs={200} />
  </Section>
);

const Previewed: FC<{ event: PreviewedEvent; showsBody: boolean }> = ({ event, showsBody }) => {
  const { event_id, event_type, created_at, matches, reason, body, error } = event;
  return (
    <div class="previewed">
      <div class="row">
        {!matches ? (
          <Badge tone="plain">Skipped</Badge>
        ) : error ? (
          <Badge tone="bad">Fails</Badge>
        ) : (
          <Badge tone="good">Matches</Badge>
        )}
        <a href={`/events/${event_id}`} target="_blank" rel="noopener">
          {event_type}
        </a>
        <small class="muted">
          <ShortTime at={created_at} />
        </small>
      </div>
      {reason && <small class="muted">{reason}</small>}
      {matches && error && <small class="error">{error}</small>}
      {matches && showsBody && body && (
        <pre tabindex={0}>
          {body.slice(0, SHOWN_CHARACTERS).toWellFormed()}
          {body.length > SHOWN_CHARACTERS && "…"}
        </pre>
      )}
    </div>
  );
};

async function preview({ app, actor, form }: MemberVisit): Promise<Answer> {
  let request: ReturnType<typeof parseInput<typeof PreviewRequest>>;
  try {
    request = parseInput(PreviewRequest, { ...contentOf(form), limit: SHOWN_EVENTS });
  } catch (error) {
    // Half-typed input is the usual case here, and no failure of the request.
    if (!(error instanceof Problem)) throw error;
    return <Callout tone="warn">{refusalLines(error, new Map(), form).join(" ")}</Callout>;
  }
  const { events, warnings } = await previewDestination(app, actor, request);
  const showsBody = Boolean(request.template) || textOf(form, "format") === "json";
  return (
    <>
      {warnings.map(({ message }) => (
        <Callout tone="warn">{message}</Callout>
      ))}
      {events.length === 0 && <p class="muted">There is no recent event of these types.</p>}
      {events.map((event) => (
        <Previewed event={event} showsBody={showsBody} />
      ))}
    </>
  );
}

export const destinationPreviewRoutes: Route[] = [{ ...action(HERE, "admin", preview), onlyShows: () => true }];
