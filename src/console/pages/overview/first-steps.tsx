/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { listDestinations } from "../../../destinations/view.ts";
import { searchDeliveries } from "../../../diagnostics/search.ts";
import { listDevices } from "../../../fleet/device-search.ts";
import { listProfiles } from "../../../fleet/profiles.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { Card } from "../../ui/blocks.tsx";
import { useRole } from "../../ui/context.ts";

type Step = { done: boolean; title: string; text: string; href: string; button: string };

const ONE = { limit: 1 };

/** Null once a reading or a published event has had a delivery. */
export async function readFirstSteps({ app, actor }: MemberVisit): Promise<Step[] | null> {
  for (const protocol of ["secure-v2", "http"] as const) {
    if ((await searchDeliveries(app, actor, { protocol, ...ONE })).data.length > 0) return null;
  }
  const [profiles, devices, destinations] = await Promise.all([
    listProfiles(app, actor, ONE),
    listDevices(app, actor, ONE),
    listDestinations(app, actor, ONE),
  ]);
  return [
    {
      done: profiles.data.length > 0,
      title: "Describe a reading",
      text: "A profile lists the fields that your devices send.",
      href: "/profiles/new",
      button: "Create a profile",
    },
    {
      done: devices.data.length > 0,
      title: "Add a device",
      text: "You get its credential, and a command that sends as that device.",
      href: "/devices/new",
      button: "Add a device",
    },
    {
      done: destinations.data.length > 0,
      title: "Add a destination",
      text: "The URL that receives each reading as a signed webhook.",
      href: "/destinations/new?kind=device",
      button: "Add a destination",
    },
    {
      done: false,
      title: "Send the first reading",
      text: "Run the command that came with the device's credential. If it is lost, rotate the credential for a new one.",
      href: `/devices/${devices.data[0]?.id}`,
      button: "Open the device",
    },
  ];
}

export const FirstSteps: FC<{ steps: Step[] }> = ({ steps }) => {
  const next = steps.find((step) => !step.done);
  const isAdmin = useRole("admin");
  return (
    <Card
      title="Get your first reading delivered"
      aside={
        <small>
          {steps.filter((step) => step.done).length} of {steps.length} done
        </small>
      }
      flush
    >
      <ol class="steps">
        {steps.map((step) => (
          <li
            class={step.done ? "good" : step === next ? "info" : "plain"}
            aria-current={step === next ? "step" : undefined}
          >
            <div>
              <strong>{step.title}</strong>
              <p class="muted">{step.done ? "Done." : step.text}</p>
            </div>
            {step === next && isAdmin && (
              <a class="button primary" href={step.href}>
                {step.button}
              </a>
            )}
          </li>
        ))}
      </ol>
      <p class="card-foot muted">
        {isAdmin ? (
          <>
            No devices? An application can publish events with an <a href="/settings/api-keys">API key</a>, to a{" "}
            <a href="/destinations/new">destination</a> of its own.
          </>
        ) : (
          "An admin of this workspace takes these steps."
        )}
      </p>
    </Card>
  );
};
