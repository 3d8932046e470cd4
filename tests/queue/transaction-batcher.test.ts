import { expect, test } from "bun:test";
import { setImmediate as nextTick } from "node:timers/promises";
import { createBatcher } from "../../src/queue/transaction-batcher.ts";
import { until } from "../support/until.ts";

/** A batcher whose transactions stay open until the test ends them. Batchers of one `app` know of each other. */
function heldBatcher({ app = {}, sharedAtOnce = 1, pick = (ids) => ids } = {}) {
  const open = new Map();
  const serve = ({ workspaceIds, isolated }) =>
    new Promise((resolve) => open.set(workspaceIds.join("") + (isolated ? " alone" : ""), resolve));
  const batcher = createBatcher(app, { sharedAtOnce, pick, serve });
  const settle = async () => {
    await nextTick();
    await nextTick();
  };
  return {
    ...batcher,
    open: () => [...open.keys()],
    async mark(ids) {
      for (const id of ids) batcher.mark(id);
      await settle();
    },
    async end(name, committed = true) {
      open.get(name)(committed);
      open.delete(name);
      await settle();
    },
  };
}

test("what is marked together shares a transaction, and what is marked meanwhile forms the next", async () => {
  const batcher = heldBatcher();
  await batcher.mark("aba");
  await batcher.mark("cad");
  expect(batcher.open()).toEqual(["ab"]);
  await batcher.end("ab");
  expect(batcher.open()).toEqual(["cad"]);
  await batcher.end("cad");
  expect(batcher.open()).toEqual([]);
});

test("transactions run side by side up to the limit, and no workspace is in two", async () => {
  const batcher = heldBatcher({ sharedAtOnce: 2, pick: (ids) => ids.slice(0, 2) });
  await batcher.mark("a");
  await batcher.mark("abcd");
  expect(batcher.open()).toEqual(["a", "bc"]);
  await batcher.end("bc");
  expect(batcher.open()).toEqual(["a", "d"]);
  await batcher.end("a");
  expect(batcher.open()).toEqual(["d", "a"]);
});

test("after a failure each workspace is served alone until it commits, and holds up no other", async () => {
  const batcher = heldBatcher();
  await batcher.mark("ab");
  await batcher.end("ab", false);
  await batcher.mark("abc");
  expect(batcher.open()).toEqual(["a alone", "b alone", "c"]);
  await batcher.end("a alone", false);
  await batcher.end("b alone");
  await batcher.end("c");
  expect([..."abc"].map(batcher.isIsolated)).toEqual([true, false, false]);
  await batcher.mark("abc");
  await until(() => batcher.open().length === 2);
  expect(batcher.open().sort()).toEqual(["a alone", "bc"]);
});

test("at most three isolated workspaces are served at once", async () => {
  const batcher = heldBatcher();
  await batcher.mark("abcd");
  await batcher.end("abcd", false);
  await batcher.mark("abcd");
  expect(batcher.open()).toEqual(["a alone", "b alone", "c alone"]);
  await batcher.end("b alone");
  expect(batcher.open()).toContain("d alone");
});

test("two batchers of a process alternate at a workspace that both keep wanting", async () => {
  const app = {};
  const [gateway, dispatcher] = [heldBatcher({ app }), heldBatcher({ app })];
  await gateway.mark("a");
  for (const [holder, waiter] of [
    [gateway, dispatcher],
    [dispatcher, gateway],
    [gateway, dispatcher],
  ]) {
    await waiter.mark("a");
    await holder.mark("a");
    expect([holder.open(), waiter.open()]).toEqual([["a"], []]);
    await holder.end("a");
  }
});

test("it is idle only when nothing is marked or open", async () => {
  const batcher = heldBatcher();
  await batcher.mark("a");
  await batcher.mark("b");
  let isIdle = false;
  void batcher.idle().then(() => {
    isIdle = true;
  });
  await batcher.end("a");
  expect(isIdle).toBe(false);
  await batcher.end("b");
  expect(isIdle).toBe(true);
});
