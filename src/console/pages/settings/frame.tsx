/** @jsxImportSource hono/jsx */
import type { Child, FC, PropsWithChildren } from "hono/jsx";
import { Links } from "../../ui/blocks.tsx";
import { useRole, useVisit } from "../../ui/context.ts";
import { Page } from "../../ui/page.tsx";

export const SettingsPage: FC<PropsWithChildren<{ title: string; about: string; actions?: Child }>> = (props) => {
  const { url, session } = useVisit();
  const isMember = useRole("viewer");
  const tabs: [href: string, label: string, shown: boolean][] = [
    ["/settings", "Workspace", isMember],
    ["/settings/members", "Members", isMember],
    ["/settings/api-keys", "API keys", useRole("admin")],
    ["/settings/event-types", "Event types", isMember],
    ["/settings/portal", "Portal", useRole("admin")],
    ["/settings/audit", "Audit log", isMember],
    ["/settings/api", "API reference", true],
    ["/settings/workspaces", "All workspaces", Boolean(session?.operator)],
    ["/settings/platform-keys", "Platform keys", Boolean(session?.operator)],
    ["/settings/failing", "Failing", Boolean(session?.operator)],
    ["/account", "Your account", true],
  ];
  const links = tabs.flatMap(([href, label, shown]) => (shown ? { href, label, current: href === url.pathname } : []));
  return (
    <Page title={props.title} about={props.about} actions={props.actions}>
      <Links look="tabs" label="Settings" links={links} />
      {props.children}
    </Page>
  );
};
