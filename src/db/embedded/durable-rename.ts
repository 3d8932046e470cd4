import { closeSync, fsyncSync, openSync, renameSync } from "node:fs";
import { dirname } from "node:path";

/** A rename survives a power cut only once its folder has been flushed. */
export function renameDurably(from: string, to: string): void {
  renameSync(from, to);
  flushFolderOf(to);
}

export function flushFolderOf(path: string): void {
  const folder = openSync(dirname(path), "r");
  fsyncSync(folder);
  closeSync(folder);
}
