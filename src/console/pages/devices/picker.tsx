/** @jsxImportSource hono/jsx */

import type { FC } from "hono/jsx";
import { listDeletedDevices } from "../../../diagnostics/former-names.ts";
import { type Device, listDevices } from "../../../fleet/device-search.ts";
import type { Page } from "../../../platform/paging.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { useVisit } from "../../ui/context.ts";
import { Input, type Option, Select } from "../../ui/fields.tsx";
import { deletedName } from "../deliveries/subject.tsx";

/** The portal has no devices to pick from. */
export async function listForPicker({ app, actor, portal }: MemberVisit): Promise<Page<Device>> {
  return portal ? { data: [], next_cursor: null } : listDevices(app, actor, { limit: 300 });
}

export type Pickable = Page<Pick<Device, "id" | "name">>;

/** For filters of history, which outlives devices. */
export async function listWithDeleted(visit: MemberVisit): Promise<Pickable> {
  const present = await listForPicker(visit);
  if (present.next_cursor || visit.portal) return present;
  const deleted = await listDeletedDevices(visit.app, visit.actor);
  return { ...present, data: [...present.data, ...deleted.map(({ id, name }) => ({ id, name: deletedName(name) }))] };
}

/** A fleet too large for a list is picked from by ID. */
export const DevicePicker: FC<{ devices: Pickable; value?: string | null; any: string }> = ({ devices, value, any }) =>
  useVisit().portal ? null : devices.next_cursor ? (
    <Input name="device_id" label="Device ID" value={value} placeholder={any} />
  ) : (
    <Select
      name="device_id"
      label="Device"
      value={value}
      options={[["", any], ...devices.data.map(({ id, name }): Option => [id, name])]}
    />
  );
