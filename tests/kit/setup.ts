import { expect } from "bun:test";
import { createApiClient } from "../../src/cli/simulate/api-client.ts";
import { scratchFolder } from "../support/scratch.ts";

export const NUMBERED = { encoding: "bitpacked-v1", fields: [{ name: "n", type: "uint", width: 32 }] };

/** Clients here resend within milliseconds, far above the rate that a gateway allows a device by default. */
export const UNLIMITED_DEVICES = { WAYBILL_DEVICE_RATE_PER_SECOND: "100000", WAYBILL_DEVICE_BURST: "100000" };

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
export const numbered = (length, from = 0) => range(length, from).map((n) => ({ n }));
export const failure = (code) => expect.objectContaining({ name: "DeviceError", code });

/** A new device in a workspace of its own, with the options that a client for it needs. */
export async function provision(waybill, { definition = NUMBERED, limits = undefined } = {}) {
  const workspace = await waybill.createWorkspace({ limits });
  const profile_id = await workspace.createProfile(definition);
  const { id, credential } = await workspace.createDevice({ profile_id });
  const options = {
    gateway: `127.0.0.1:${waybill.udpPort}`,
    url: waybill.url,
    credential,
    stateDir: scratchFolder(),
    slots: { 0: definition },
  };
  const readings = () => createApiClient(waybill.url, workspace.key).list(`/v1/devices/${id}/readings`);
  const stored = async () => (await readings()).map(({ values }) => values.n).sort((a, b) => a - b);
  return { workspace, profile_id, id, options, readings, stored };
}
