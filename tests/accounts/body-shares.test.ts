import { expect, jest, test } from "bun:test";
import { createRoom } from "../../src/accounts/bodies/room.ts";
import { createWorkQueue } from "../../src/accounts/bodies/work-queue.ts";

test("an owner may hold half of what the others leave, and gets back what it releases", () => {
  const room = createRoom(100);
  const first = room.enter("a", 0);
  expect([first.add(50), first.add(1)]).toEqual([true, false]);
  expect(room.enter("a", 1)).toBeNull();
  expect(room.enter("b", 26)).toBeNull();
  using second = room.enter("b", 25);
  expect(second.add(25)).toBe(true);

  first[Symbol.dispose]();
  expect(second.add(25)).toBe(true);
  expect(room.enter("a", 25)).not.toBeNull();
});

test("bytes that are announced and not yet sent cost only their owner", () => {
  const room = createRoom(100);
  for (const owner of "abcdefgh") expect(room.enter(owner, 50)).not.toBeNull();
  expect(room.enter("a", 1)).toBeNull();
  expect(room.enter("z", 50).add(50)).toBe(true);
});

function workScene(limits) {
  const queue = createWorkQueue({ stalledMs: 2000, ...limits });
  const permits = new Map();
  const settled = () => Promise.resolve().then(() => [...permits.keys()].join(" "));
  return {
    settled,
    /** A name's first letter is its owner. */
    ask(names, bytes) {
      for (const name of names.split(" ")) void queue.admit(name[0], bytes).then((permit) => permits.set(name, permit));
      return settled();
    },
    finish(name) {
      permits.get(name)[Symbol.dispose]();
      return settled();
    },
  };
}

test("owners take turns at the work queue, however many bodies one has waiting", async () => {
  const { ask, finish } = workScene({ totalBytes: 5, ownerBytes: 5 });
  expect(await ask("a1 a2 a3 b1 c1", 5)).toBe("a1");
  for (const name of ["a1", "b1", "c1"]) await finish(name);
  expect(await finish("a2")).toBe("a1 b1 c1 a2 a3");
});

test("stalled work holds up its own owner, and no other", async () => {
  jest.useFakeTimers();
  try {
    const { ask, finish, settled } = workScene({ totalBytes: 8, ownerBytes: 5 });
    expect(await ask("a1 a2 b1 c1", 4)).toBe("a1 b1");
    jest.advanceTimersByTime(2000);
    expect(await settled()).toBe("a1 b1 c1");
    expect(await finish("a1")).toBe("a1 b1 c1 a2");
  } finally {
    jest.useRealTimers();
  }
});
