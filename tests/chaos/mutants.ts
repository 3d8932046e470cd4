import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT_ROOT } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

/** Deliberate defects, the faults that bring each to light, and the checks against the harness's own records that must fail. */
export const MUTANTS = [
  {
    name: "a receipt sent before its commit",
    file: "src/ingest/udp/gateway.ts",
    find: /const outcomes = await commitGroup\(app, group, arrivals, claim\);/,
    replace: `socket.send(arrivals.map(({ header, sender, datagram }) =>
      ({ bytes: makeReceipt(sender.keys, header.sequence), to: datagram })));
      $&`,
    // No ceiling, whose refusals would give it away with no fault at all.
    roomy: true,
    faults: ["stop database", "cut", "kill"],
    caughtBy: ["stored once"],
  },
  {
    name: "a settle without the lease check",
    file: "src/queue/settle.ts",
    find: /\.find\(\(held\) => held\.id === lease_id && held\.expires_ms > ledger\.nowMs\)/,
    replace: `.find((held) => held.id === lease_id) ??
      { id: lease_id, started_ms: ledger.nowMs, expires_ms: Infinity, list_form: false, probe: false }`,
    faults: ["long freeze", "long freeze"],
    // A late result is refused by the attempts' key for ever, or empties a backlog early. Either strands later events,
    // or leaves a request that a receiver saw without its attempt.
    roomy: true,
    caughtBy: ["reached its receiver", "attempts"],
  },
  {
    name: "a cursor moved past an unsent event",
    file: "src/queue/heads.ts",
    find: /const logDueMs = /,
    // It also corrects the counters, so that Waybill's own books agree with each other.
    replace: `if (next && next.event.position % 50 === 0) {
        lane.cursor += 1;
        lane.backlog -= 1;
        lane.workspace.backlog -= 1;
      }
      $&`,
    roomy: true,
    faults: ["receivers hang"],
    caughtBy: ["reached its receiver"],
  },
  {
    name: "a quota that refuses nothing",
    file: "src/queue/quota.ts",
    find: /stored_bytes >= storage_quota_bytes;/,
    replace: "false;",
    faults: ["receivers fail", "receivers hang"],
    caughtBy: ["quota"],
  },
  {
    name: "an alarm's wait forgotten between commits",
    file: "src/fleet/alarms/device-watch.ts",
    find: /const all = Object.values\(runs\);/,
    replace: "const all = Object.values(runs).filter((run) => run.open);",
    roomy: true,
    faults: ["kill", "receivers fail"],
    caughtBy: ["alarms"],
  },
];

/** Throws when the source has moved on, so that a proof can't quietly run unchanged code. */
export function mutatedSource({ name, file, find, replace }) {
  const source = readFileSync(join(PROJECT_ROOT, file), "utf8");
  if (source.match(new RegExp(find, "g"))?.length !== 1) {
    throw new Error(`The mutation "${name}" no longer applies: ${file} must match ${find} once.`);
  }
  return source.replace(find, replace);
}

/** A scratch copy of the product, with the defect if one is given. Editing the checkout can't disturb a run on it. */
export function copyOfProduct(mutant = undefined) {
  const root = scratchFolder();
  for (const part of ["src", "drizzle", "package.json", "bunfig.toml"]) {
    cpSync(join(PROJECT_ROOT, part), join(root, part), { recursive: true });
  }
  symlinkSync(join(PROJECT_ROOT, "node_modules"), join(root, "node_modules"));
  if (mutant) writeFileSync(join(root, mutant.file), mutatedSource(mutant));
  return root;
}
