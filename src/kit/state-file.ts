import {
  appendFileSync,
  closeSync,
  constants,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  renameSync,
} from "node:fs";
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

function withFile(path: string, flags: string | number, use: (descriptor: number) => void): void {
  const descriptor = openSync(path, flags, 0o600);
  try {
    use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function syncFolder(folder: string): void {
  withFile(folder, "r", fsyncSync);
}

// The `flush` option won't do: Bun ignores it in appendFileSync, and hides its failure in writeFileSync.
function write(descriptor: number, text: string, flush: boolean): void {
  appendFileSync(descriptor, text);
  if (flush) fsyncSync(descriptor);
}

/** Adds to a file that exists. When that fails, as on a full disk, the part that was written is taken back. */
export function appendWhole(path: string, text: string, flush: boolean): void {
  withFile(path, constants.O_WRONLY | constants.O_APPEND, (descriptor) => {
    const { size } = fstatSync(descriptor);
    try {
      write(descriptor, text, flush);
    } catch (error) {
      ftruncateSync(descriptor, size);
      throw error;
    }
  });
}

/** After a crash or power cut the file holds either its old content or all of the new. */
export function replaceDurably(path: string, content: string): void {
  withFile(`${path}.new`, "w", (descriptor) => write(descriptor, content, true));
  renameSync(`${path}.new`, path);
  syncFolder(dirname(path));
}

/** Takes an absolute path. */
export function makeFolderDurably(folder: string): void {
  const outermost = mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (outermost === undefined) return;
  for (let made = folder; made.length >= outermost.length; made = dirname(made)) syncFolder(dirname(made));
}
