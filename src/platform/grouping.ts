type Waiter<Item, Result> = { item: Item; resolve(result: Result): void; reject(error: unknown): void };

export type Grouped<Item, Result> = (key: string, item: Item) => Promise<Result>;

/**
 * Calls with one key that arrive while `run` is busy with that key share its next run, so an idle caller never waits
 * and a crowd costs few round trips. `run` answers each item in order. `weigh` gives an item's share of a full group.
 */
export function grouped<Item, Result>(
  run: (items: [Item, ...Item[]], key: string) => Promise<Result[]>,
  weigh: (item: Item) => number = () => 0,
): Grouped<Item, Result> {
  const lines = new Map<string, Waiter<Item, Result>[]>();

  async function drain(key: string, line: Waiter<Item, Result>[]): Promise<void> {
    while (line.length > 0) {
      let size = 0;
      let weight = 0;
      for (const { item } of line) {
        weight += weigh(item);
        if (size > 0 && weight > 1) break;
        size += 1;
      }
      const group = line.splice(0, size);
      try {
        const results = await run(group.map(({ item }) => item) as [Item, ...Item[]], key);
        for (const [index, { resolve }] of group.entries()) resolve(results[index] as Result);
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
    }
    lines.delete(key);
  }

  return (key, item) =>
    new Promise((resolve, reject) => {
      const line = lines.get(key) ?? [];
      line.push({ item, resolve, reject });
      if (lines.has(key)) return;
      lines.set(key, line);
      void drain(key, line);
    });
}
