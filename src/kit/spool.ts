import { copyFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { DeviceError } from "./device-error.ts";
import { countReadings, type Parcel } from "./packer.ts";
import { appendWhole, checkedLine, readCheckedLine, refuseNewerFormat, replaceDurably } from "./state-file.ts";

const HEADER = { format: "waybill-spool", version: 1 };
/** The most that an entry's lines take in the file, apart from its plaintext. */
const ENTRY_OVERHEAD_BYTES = 220;
const SLACK_BYTES = 65_536;

const id = v.number();
const change = v.variant("op", [
  v.object({ op: v.literal("add"), id, slot: v.number(), batch: v.boolean(), plaintext: v.string() }),
  v.object({ op: v.literal("seal"), id, wire_id: v.number(), sequence: v.number() }),
  v.object({ op: v.picklist(["aside", "remove"]), id }),
]);
type Change = v.InferOutput<typeof change>;

export type Seal = { wire_id: number; sequence: number };
export type Entry = Parcel & { id: number; seal?: Seal; aside?: boolean };

const sizeOf = (parcel: Parcel): number => ENTRY_OVERHEAD_BYTES + Math.ceil(parcel.plaintext.length / 3) * 4;

function addition(id: number, { slot, batch, plaintext }: Parcel): Change {
  return { op: "add", id, slot, batch, plaintext: Buffer.from(plaintext).toString("base64") };
}

/** Frames that await a receipt: a journal on disk, mirrored in memory. Needs the folder's lock. */
export class Spool {
  readonly #path: string;
  readonly #entries = new Map<number, Entry>();
  #nextId = 0;
  #fileBytes = 0;
  /** False while the file is absent, or after a write that failed or was cut short. */
  #appendable = false;
  #usedBytes = 0;
  #pendingReadings = 0;
  /** Set when some lines were unreadable: the path of a copy of the file as it was found. */
  readonly damagedCopy: string | undefined;

  constructor(folder: string) {
    this.#path = join(folder, "spool");
    if (!existsSync(this.#path)) return;
    const [header = "", ...lines] = readFileSync(this.#path, "utf8").split("\n");
    refuseNewerFormat(this.#path, header, HEADER.version);
    if (!readCheckedLine(header, v.object({ format: v.literal(HEADER.format) }))) {
      throw new DeviceError("spool_damaged", `${this.#path} is not a spool. Move it away to start an empty one.`);
    }
    // What follows the last line break is a write that a crash cut short. Nothing has relied on it.
    const torn = Boolean(lines.pop() ?? true);
    const changes = lines.map((line) => readCheckedLine(line, change));
    for (const each of changes) if (each) this.#apply(each);
    if (changes.includes(undefined)) {
      this.damagedCopy = `${this.#path}.damaged`;
      copyFileSync(this.#path, this.damagedCopy);
    }
    this.#fileBytes = statSync(this.#path).size;
    this.#appendable = !torn && !this.damagedCopy;
  }

  /** Oldest first. */
  entries(): IterableIterator<Entry> {
    return this.#entries.values();
  }

  get pendingReadings(): number {
    return this.#pendingReadings;
  }

  add(parcels: readonly Parcel[], maxBytes: number): Entry[] {
    if (parcels.reduce((bytes, parcel) => bytes + sizeOf(parcel), this.#usedBytes) > maxBytes) {
      throw new DeviceError(
        "spool_full",
        `The spool has reached its ${maxBytes} bytes. These readings were not added.`,
      );
    }
    return this.#addAfter([], parcels);
  }

  /** Puts entries at the end of the line, without their sequences. */
  requeue(entries: readonly Entry[]): Entry[] {
    return this.#addAfter(entries, entries);
  }

  seal(entries: readonly Entry[], { wire_id, sequence }: Seal): void {
    this.#record(entries.map(({ id }, index) => ({ op: "seal", id, wire_id, sequence: sequence + index })));
  }

  setAside({ id }: Entry): void {
    this.#record([{ op: "aside", id }]);
  }

  /** Not flushed: if the line is lost, the frame is sent again and acknowledged as a duplicate. */
  remove(entries: readonly Entry[]): void {
    const removals = entries.map(({ id }): Change => ({ op: "remove", id }));
    this.#record(removals, false);
  }

  #addAfter(replaced: readonly Entry[], parcels: readonly Parcel[]): Entry[] {
    const additions = parcels.map((parcel, index) => addition(this.#nextId + index, parcel));
    // Additions come first, so a write that is cut short can repeat an entry but not lose one.
    this.#record([...additions, ...replaced.map(({ id }): Change => ({ op: "remove", id }))]);
    return additions.flatMap(({ id }) => this.#entries.get(id) ?? []);
  }

  #record(changes: readonly Change[], flush = true): void {
    if (changes.length === 0) return;
    if (!this.#appendable || this.#fileBytes > 2 * this.#usedBytes + SLACK_BYTES) this.#rewrite();
    const text = changes.map(checkedLine).join("");
    this.#appendable = false;
    appendWhole(this.#path, text, flush);
    this.#appendable = true;
    this.#fileBytes += text.length;
    for (const each of changes) this.#apply(each);
  }

  #rewrite(): void {
    let text = checkedLine(HEADER);
    for (const entry of this.#entries.values()) {
      text += checkedLine(addition(entry.id, entry));
      if (entry.seal) text += checkedLine({ op: "seal", id: entry.id, ...entry.seal });
      if (entry.aside) text += checkedLine({ op: "aside", id: entry.id });
    }
    replaceDurably(this.#path, text);
    this.#fileBytes = text.length;
  }

  #apply(each: Change): void {
    this.#nextId = Math.max(this.#nextId, each.id + 1);
    if (each.op === "add") {
      const added = {
        id: each.id,
        slot: each.slot,
        batch: each.batch,
        plaintext: Buffer.from(each.plaintext, "base64"),
      };
      this.#entries.set(added.id, added);
      this.#usedBytes += sizeOf(added);
      this.#pendingReadings += countReadings(added);
      return;
    }
    const entry = this.#entries.get(each.id);
    if (!entry) return;
    if (each.op === "seal") {
      entry.seal = { wire_id: each.wire_id, sequence: each.sequence };
      return;
    }
    if (!entry.aside) this.#pendingReadings -= countReadings(entry);
    if (each.op === "aside") entry.aside = true;
    else {
      this.#entries.delete(entry.id);
      this.#usedBytes -= sizeOf(entry);
    }
  }
}
