/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { IssuedCredential } from "../../../fleet/credentials.ts";
import type { Slot } from "../../../fleet/slots.ts";
import type { Visit } from "../../http/visit.ts";
import { Callout, Copyable, Facts } from "../../ui/blocks.tsx";
import { useVisit } from "../../ui/context.ts";
import { CopyItNow } from "../../ui/shown-once.tsx";
import { shellWord } from "../../ui/words.ts";
import { definitionOf } from "../profiles/draft.ts";

function gatewayOf({ site, app }: Visit): string {
  return `${new URL(site.publicUrl).hostname}:${site.udpPort ?? app.settings.udpPort}`;
}

function sendCommand(visit: Visit, { wire_id, root_secret, bootstrap_token }: IssuedCredential, slot: Slot): string {
  const options = {
    gateway: gatewayOf(visit),
    url: visit.site.publicUrl,
    credential: `${wire_id}:${root_secret}:${bootstrap_token}`,
    slot: String(slot.slot),
    schema: JSON.stringify(definitionOf(slot)),
  };
  return ["waybill send", ...Object.entries(options).map(([name, value]) => `--${name} ${shellWord(value)}`)].join(" ");
}

type Props = { credential: IssuedCredential; slot: Slot | undefined; back: string };

export const NewCredential: FC<Props> = ({ credential, slot, back }) => {
  const visit = useVisit();
  return (
    <>
      <CopyItNow what="the credential" back={back} />
      <Facts
        of={[
          [
            "Gateway",
            <>
              <code>{gatewayOf(visit)}</code> (UDP)
            </>,
          ],
          ["Wire ID", <code>{credential.wire_id}</code>],
          ["Root secret", <code>{credential.root_secret}</code>],
          ["Bootstrap token", <code>{credential.bootstrap_token}</code>],
        ]}
      />
      {slot ? (
        <>
          <h3>Send a reading from a terminal</h3>
          <Copyable label="Command" text={sendCommand(visit, credential, slot)} />
          <small>
            It sends made-up values, and can be run again. It takes over the credential's counter, so rotate before you
            give the credential to real hardware. In a checkout, <code>waybill</code> is{" "}
            <code>node bin/waybill.js</code>.
          </small>
        </>
      ) : (
        <Callout tone="info">The profile has no slot yet. Publish one before the device sends.</Callout>
      )}
    </>
  );
};
