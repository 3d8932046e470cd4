import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { crc32 } from "node:zlib";
import * as v from "valibot";
import { DeviceError } from "./device-error.ts";

const checksum = (json: string): string => crc32(json).toString(16).padStart(8, "0");

/** State files are made of these lines: a CRC-32 in hex, a space, and JSON. */
export function checkedLine(record: object): string {
  const json = JSON.stringify(record);
  return `${checksum(json)} ${json}\n`;
}

/** The record on a line, or undefined when the line is damaged or of another kind. */
export function readCheckedLine<Output>(line: string, schema: v.GenericSchema<unknown, Output>): Output | undefined {
  const json = line.slice(9);
  if (json === "" || line.slice(0, 9) !== `${checksum(json)} `) return undefined;
  const result = v.safeParse(schema, JSON.parse(json));
  return result.success ? result.output : undefined;
}

/** Tells a later release's file from a damaged one, because the remedies differ. */
export function refuseNewerFormat(path: string, firstLine: string, knownVersion: number): void {
  const version = readCheckedLine(firstLine, v.object({ version: v.number() }))?.version ?? knownVersion;
  if (version > knownVersion) {
    throw new DeviceError("newer_format", `${path} has format version ${version}. Upgrade Waybill to open it.`);
  }
}

function syncFolder(folder: string): void {
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** After a crash or power cut the file holds either its old content or all of the new. */
export function replaceDurably(path: string, content: string): void {
  writeFileSync(`${path}.new`, content, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
  syncFolder(dirname(path));
}

/** Takes an absolute path. */
export function makeFolderDurably(folder: string): void {
  const outermost = mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (outermost === undefined) return;
  for (let made = folder; made.length >= outermost.length; made = dirname(made)) syncFolder(dirname(made));
}
