/** @jsxImportSource hono/jsx */
import type { FC, PropsWithChildren } from "hono/jsx";
import { type DeliveredSince, deliveredSince } from "../../../diagnostics/delivered.ts";
import { type MemberVisit, withQuery } from "../../http/visit.ts";
import { Stat } from "../../ui/blocks.tsx";
import { count } from "../../ui/words.ts";

export type Delivered = DeliveredSince & { list: string };

export async function readDelivered(
  { app, actor }: MemberVisit,
  from: string,
  destination_id?: string,
): Promise<Delivered> {
  const list = withQuery("/deliveries", { destination_id, status: "delivered", from });
  return { ...(await deliveredSince(app, actor, new Date(from), destination_id)), list };
}

/** The figure is a link only when its list has that many rows. Otherwise the link says what the list holds. */
export const DeliveredStat: FC<PropsWithChildren<{ label: string; of: Delivered }>> = ({ label, of, children }) => (
  <Stat label={label} value={count(of.delivered)} href={of.listed === of.delivered ? of.list : undefined}>
    {children}
    {of.listed !== of.delivered && (
      <>
        . <a href={of.list}>{of.listed === null ? "See those" : count(of.listed)} accepted in this period</a>
      </>
    )}
  </Stat>
);
