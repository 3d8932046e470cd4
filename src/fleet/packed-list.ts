const PAGE_ITEMS = 500;

/**
 * A long list of JSON values, kept as pages of bytes. As objects, an import's rows would sit in the JavaScript heap,
 * which the collector lets grow to several times what is alive in it.
 */
export class PackedList<Item> {
  length = 0;
  #full: Buffer[] = [];
  #open: Item[] = [];

  push(item: Item): void {
    this.length += 1;
    if (this.#open.push(item) < PAGE_ITEMS) return;
    this.#full.push(Buffer.from(JSON.stringify(this.#open.splice(0))));
  }

  /** Gives the items in order, and frees each page as it goes. So a list can be read once. */
  *drain(): Generator<Item[]> {
    for (let page = this.#full.shift(); page; page = this.#full.shift()) yield JSON.parse(page.toString());
    if (this.#open.length > 0) yield this.#open.splice(0);
  }
}
