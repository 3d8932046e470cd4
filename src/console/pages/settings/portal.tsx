/** @jsxImportSource hono/jsx */
import {
  createPortalSession,
  listPortalSessions,
  NewPortalSession,
  revokePortalSession,
} from "../../../accounts/portal/sessions.ts";
import { getPortalSettings, PortalSettingsChanges, updatePortalSettings } from "../../../accounts/portal/settings.ts";
import { BRANDING_FIELDS } from "../../../platform/branding.ts";
import { parseInput } from "../../../platform/input.ts";
import { PageQuery } from "../../../platform/paging.ts";
import { changesOf } from "../../http/edits.ts";
import { given, numberOf, textOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, action, form, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit, queryOf } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import { DialogForm, DialogLink } from "../../ui/dialog.tsx";
import { Input, Select } from "../../ui/fields.tsx";
import { Actions, Form, PostButton, Section } from "../../ui/form.tsx";
import { ShownOnce } from "../../ui/shown-once.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { sentence } from "../../ui/words.ts";
import { SettingsPage } from "./frame.tsx";

const HERE = "/settings/portal";

async function view(visit: MemberVisit): Promise<Answer> {
  const { app, actor } = visit;
  const [own, sessions] = await Promise.all([
    getPortalSettings(app, actor),
    listPortalSessions(app, actor, parseInput(PageQuery, queryOf(visit))),
  ]);
  const common = app.settings.portal;
  const open = (
    <DialogLink to={`${HERE}/sessions/new`} look="primary">
      New portal link
    </DialogLink>
  );
  return (
    <SettingsPage title="Portal" about="Where a customer, with no account, manages their own webhooks." actions={open}>
      <Form edits>
        <div class="card">
          <Section title="Look" about="A field that is left empty follows the installation's setting.">
            <Input name="name" label="Product name" value={own.name} placeholder={common.name} />
            <Input
              name="logo_url"
              label="Logo"
              value={own.logo_url}
              hint="An https:// URL, or an image as a data: URL."
            />
            <Input name="color" label="Colour" value={own.color} placeholder={common.color ?? "#0b7a5b"} />
            <Actions submit="Save" />
          </Section>
        </div>
      </Form>
      <Card title="Open sessions" flush>
        {sessions.data.length === 0 ? (
          <Empty icon="shield" title="No session is open">
            Your application opens one with <code>POST /v1/portal-sessions</code>.
          </Empty>
        ) : (
          <Table
            label="Open sessions"
            rows={sessions.data}
            columns={[
              { head: "For", cell: (row) => row.actor, look: "wrap" },
              { head: "Access", cell: (row) => sentence(row.access) },
              { head: "Frame on", cell: (row) => row.embed_origin, look: "wide clip" },
              { head: "Made by", cell: (row) => row.created_by, look: "wide clip" },
              { head: "Ends", cell: (row) => <Time at={row.expires_at} />, look: "wide tight" },
              {
                head: "",
                look: "tight",
                cell: (row) => (
                  <PostButton to={`${HERE}/sessions/${row.id}/revoke`} look="small danger">
                    Revoke
                  </PostButton>
                ),
              },
            ]}
          />
        )}
        <Pager next={sessions.next_cursor} />
      </Card>
    </SettingsPage>
  );
}

async function save(visit: MemberVisit): Promise<Answer> {
  const bodyOf = (sent: FormData): Record<string, unknown> =>
    Object.fromEntries(Object.keys(BRANDING_FIELDS).map((name) => [name, textOf(sent, name) ?? null]));
  await updatePortalSettings(visit.app, visit.actor, parseInput(PortalSettingsChanges, changesOf(visit, bodyOf)));
  return redirect(visit, HERE, "Saved.");
}

function newSessionView(): Answer {
  return (
    <DialogForm title="New portal link" back={HERE} submit="Make the link">
      <Input name="actor" label="For whom" hint="The audit log names them so." required />
      <Select
        name="access"
        label="Access"
        options={[
          ["manage", "Manage"],
          ["view", "View only"],
        ]}
      />
      <Select
        name="expires_in_seconds"
        label="Lasts"
        options={[
          ["3600", "1 hour"],
          ["86400", "24 hours"],
          ["604800", "7 days"],
        ]}
      />
    </DialogForm>
  );
}

async function openSession({ app, actor, site, form: sent }: MemberVisit): Promise<Answer> {
  const fields = given<unknown>({
    actor: textOf(sent, "actor"),
    access: textOf(sent, "access"),
    expires_in_seconds: numberOf(sent, "expires_in_seconds"),
  });
  const { url, expires_at } = await createPortalSession(
    app,
    actor,
    site.publicUrl,
    parseInput(NewPortalSession, fields),
  );
  return (
    <ShownOnce title="The portal link" label="Portal link" secret={url} back={HERE}>
      <p>
        Whoever has it can use the portal until <Time at={expires_at} />.
      </p>
    </ShownOnce>
  );
}

export const portalSettingsRoutes: Route[] = [
  ...form(HERE, "admin", view, save),
  ...form(`${HERE}/sessions/new`, "admin", newSessionView, openSession),
  action(`${HERE}/sessions/:id/revoke`, "admin", async (visit) => {
    await revokePortalSession(visit.app, visit.actor, idOf(visit));
    return redirect(visit, HERE, "The session has ended.");
  }),
];
