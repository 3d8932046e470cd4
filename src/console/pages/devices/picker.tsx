/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { type Device, listDevices } from "../../../fleet/device-search.ts";
import type { Page } from "../../../platform/paging.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { Input, type Option, Select } from "../../ui/fields.tsx";

export function listForPicker({ app, actor }: MemberVisit): Promise<Page<Device>> {
  return listDevices(app, actor, { limit: 300 });
}

/** A fleet too large for a list is picked from by ID. */
export const DevicePicker: FC<{ devices: Page<Device>; value?: string | null; any: string }> = ({
  devices,
  value,
  any,
}) =>
  devices.next_cursor ? (
    <Input name="device_id" label="Device ID" value={value} placeholder={any} />
  ) : (
    <Select
      name="device_id"
      label="Device"
      value={value}
      options={[["", any], ...devices.data.map(({ id, name }): Option => [id, name])]}
    />
  );
