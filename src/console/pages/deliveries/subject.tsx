/** @jsxImportSource hono/jsx */

import type { FC } from "hono/jsx";
import type { DeliverySummary } from "../../../diagnostics/search.ts";
import { withQuery } from "../../http/visit.ts";
import { useVisit } from "../../ui/context.ts";

type Subject = Pick<DeliverySummary, "device_id" | "device_name" | "device_deleted" | "resource">;
type Target = Pick<DeliverySummary, "destination_id" | "destination_name" | "destination_removed">;

export const deletedName = (name: string | null): string => `${name ?? "Device"} (deleted)`;
export const removedName = (name: string | null): string => `${name ?? "Destination"} (removed)`;

export function destinationName({ destination_name, destination_removed }: Target): string | null {
  return destination_removed ? removedName(destination_name) : destination_name;
}

export function resourceName({ device_id, device_name, device_deleted, resource }: Subject): string | null {
  if (device_id) return device_deleted ? deletedName(device_name) : device_name;
  return resource && `${resource.type} ${resource.id}`;
}

/** What is gone has no page, so its link leads to its history. */
export function devicePath(device_id: string, deleted: boolean): string {
  return deleted ? withQuery("/events", { device_id }) : `/devices/${device_id}`;
}

export function destinationPath(destination_id: string, removed: boolean): string {
  return removed ? withQuery("/deliveries", { destination_id }) : `/destinations/${destination_id}`;
}

/** The device, or else the resource that the publisher named. */
export const ResourceLink: FC<{ of: Subject }> = ({ of }) => {
  const name = resourceName(of);
  if (name === null) return null;
  const href = useVisit().portal
    ? withQuery("/deliveries", { resource_id: of.device_id ?? of.resource?.id })
    : of.device_id
      ? devicePath(of.device_id, of.device_deleted)
      : withQuery("/events", { resource_type: of.resource?.type, resource_id: of.resource?.id });
  return (
    <a class="minor" href={href} title={name}>
      {name}
    </a>
  );
};
