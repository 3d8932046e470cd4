/** @jsxImportSource hono/jsx */

import type { Child, FC, PropsWithChildren } from "hono/jsx";
import { takeNotice } from "../http/cookies.ts";
import { isHtmx } from "../http/visit.ts";
import { Callout } from "./blocks.tsx";
import { useVisit } from "./context.ts";
import { Document } from "./document.tsx";
import { Icon } from "./icon.tsx";
import { PortalSidebar } from "./portal-sidebar.tsx";
import { Sidebar } from "./sidebar.tsx";

export type Back = { href: string; label: string };

type PageProps = {
  title: string;
  badge?: Child;
  about?: Child;
  back?: Back;
  actions?: Child;
  narrow?: boolean;
  /** Refreshes the whole page, heading included. */
  live?: boolean;
  slow?: boolean;
  address?: string;
};

/** Fetches the page again every few seconds, and changes in place what differs. One to a page. */
export const Live: FC<PropsWithChildren<{ slow?: boolean }>> = ({ slow, children }) => {
  const { url } = useVisit();
  return (
    <div
      id="live"
      class="stack"
      data-live
      hx-get={url.pathname + url.search}
      hx-trigger={slow ? "every 20s" : "every 2s"}
      hx-select="#live"
      hx-swap="outerMorph"
      hx-sync="drop"
    >
      {children}
    </div>
  );
};

export const Page: FC<PropsWithChildren<PageProps>> = (props) => {
  const visit = useVisit();
  const { title, back } = props;
  const notice = isHtmx(visit) ? undefined : visit.portal ? visit.portal.notice : takeNotice(visit.c);
  const content = (
    <>
      <header class="heading">
        <div>
          {back && (
            <a class="back" href={back.href}>
              <Icon name="back" />
              {back.label}
            </a>
          )}
          <div class="row">
            <h1>{title}</h1>
            {props.badge}
          </div>
          {props.about && <p>{props.about}</p>}
        </div>
        <div class="row">{props.actions}</div>
      </header>
      {visit.conversion && (
        <Callout tone="info">
          Waybill was upgraded, and has converted {visit.conversion.percent}% of its history, newest first. Until it is
          done, older events are missing from lists, and their traces, retries and sweeps wait. New events are not
          affected.
        </Callout>
      )}
      {props.children}
    </>
  );
  return (
    <Document title={title} address={props.address}>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <div class="shell">
        {visit.session && <Sidebar session={visit.session} />}
        {visit.portal?.session && <PortalSidebar session={visit.portal.session} />}
        <main id="main" tabindex={-1} class={props.narrow ? "main stack narrow" : "main stack"}>
          {notice && (
            <Callout tone={notice.tone} role="status">
              {notice.text}
            </Callout>
          )}
          {props.live ? <Live slow={props.slow}>{content}</Live> : content}
        </main>
      </div>
    </Document>
  );
};
