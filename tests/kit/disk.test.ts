import { expect, test } from "bun:test";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Counter } from "../../src/kit/counter.ts";
import { Spool } from "../../src/kit/spool.ts";
import { scratchFolder } from "../support/scratch.ts";

const ROOM = 2 ** 20;
const PARCEL = { slot: 0, batch: false, plaintext: new Uint8Array(4) };

/** It takes every write and refuses to be flushed, so a write that returns has made no flush. */
function makeUnflushable(path) {
  rmSync(path, { force: true });
  symlinkSync("/dev/null", path);
}

test.each([
  ["reading", (spool) => spool.add([PARCEL], ROOM)],
  ["sequence", (spool) => spool.seal([...spool.entries()], { wire_id: 1, sequence: 0 })],
])("the spool flushes a %s to disk before it returns", (_, write) => {
  const folder = scratchFolder();
  const spool = new Spool(folder);
  spool.add([PARCEL], ROOM);
  makeUnflushable(join(folder, "spool"));
  expect(() => write(spool)).toThrow();
});

test("the counter is flushed to disk before it is used", () => {
  const folder = scratchFolder();
  const counter = new Counter(folder, 1);
  makeUnflushable(join(folder, "counter-1.new"));
  expect(() => counter.save(1024)).toThrow();
  expect(counter.bound).toBe(0);
});

test("a batch that the disk has no room for leaves none of its frames in the spool", async () => {
  const folder = scratchFolder();
  const script = `
    import { Spool } from ${JSON.stringify(join(import.meta.dirname, "../../src/kit/spool.ts"))};
    const spool = new Spool(${JSON.stringify(folder)});
    const parcel = { slot: 0, batch: false, plaintext: new Uint8Array(1000) };
    spool.add([parcel], ${ROOM});
    try { spool.add(Array(500).fill(parcel), ${ROOM}); } catch (error) { console.log(error.code); }`;
  const limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 200; exec "$@"', "sh", process.execPath, "--eval", script];
  const child = Bun.spawn(limited, { stderr: "pipe" });
  expect(await child.stdout.text()).toBe("EFBIG\n");
  expect(new Spool(folder).pendingReadings).toBe(1);
});

test("a spool file that is deleted while in use is written again whole", () => {
  const folder = scratchFolder();
  const spool = new Spool(folder);
  spool.add([PARCEL], ROOM);
  rmSync(join(folder, "spool"));
  expect(() => spool.add([PARCEL], ROOM)).toThrow(expect.objectContaining({ code: "ENOENT" }));
  spool.add([PARCEL], ROOM);
  expect(new Spool(folder).pendingReadings).toBe(2);
});
