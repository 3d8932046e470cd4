// A thread that answers each message once that file descriptor is readable. Bun's event loop can't watch a socket
// without also reading from it.
import { LINUX, openLibc } from "./libc.ts";

declare const self: Worker;

/** A thread can't be ended inside a system call, so none lasts long. An early answer costs one empty read. */
const POLL_TIMEOUT_MS = 1000;

const libc = openLibc();

self.onmessage = ({ data: fd }: MessageEvent<number>): void => {
  libc.poll(new Int32Array([fd, LINUX.POLLIN]), 1, POLL_TIMEOUT_MS);
  self.postMessage(null);
};
