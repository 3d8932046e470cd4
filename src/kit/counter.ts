import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { LAST_SEQUENCE } from "../protocol/frame.ts";
import { DeviceError } from "./device-error.ts";
import { checkedLine, readCheckedLine, refuseNewerFormat, replaceDurably } from "./state-file.ts";

const FORMAT = "waybill-counter";
const VERSION = 1;

const counterRecord = v.object({
  format: v.literal(FORMAT),
  version: v.literal(VERSION),
  wire_id: v.number(),
  next_sequence: v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(LAST_SEQUENCE + 1)),
});

export function refuseExhausted(sequence: number): void {
  if (sequence > LAST_SEQUENCE) {
    throw new DeviceError("counter_exhausted", "This credential has used its last sequence. Rotate it.");
  }
}

/** The durable promise that no sequence from `bound` on has been used with a wire ID. Needs the folder's lock. */
export class Counter {
  readonly #path: string;
  readonly #wireId: number;
  #bound = 0;

  constructor(folder: string, wireId: number) {
    this.#path = join(folder, `counter-${wireId}`);
    this.#wireId = wireId;
  }

  get bound(): number {
    return this.#bound;
  }

  /** False when the folder has no counter for this wire ID. */
  load(): boolean {
    if (!existsSync(this.#path)) return false;
    const line = readFileSync(this.#path, "utf8").trimEnd();
    refuseNewerFormat(this.#path, line, VERSION);
    const record = readCheckedLine(line, counterRecord);
    if (record?.wire_id !== this.#wireId) {
      throw new DeviceError("counter_damaged", `${this.#path} is damaged. Rotate the device's credential.`);
    }
    this.#bound = record.next_sequence;
    return true;
  }

  save(bound: number): void {
    const record = { format: FORMAT, version: VERSION, wire_id: this.#wireId, next_sequence: bound };
    replaceDurably(this.#path, checkedLine(record));
    this.#bound = bound;
  }
}
