import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { parseLayout, TEST_CELLS } from "../support/cells.ts";
import { FINAL_CHECKS, ONCE_DRAINED } from "./checks.ts";
import { EXPIRY_CHECKS, readThroughExpiry } from "./expiry.ts";
import { dealKinds, FAULTS_A_DECK } from "./faults.ts";
import { fuzzFirmware } from "./fuzz/firmware.ts";
import { fuzzParsers } from "./fuzz/parsers.ts";
import { MUTANTS, mutatedSource } from "./mutants.ts";
import { createRandom } from "./random.ts";
import { BROKE_OFF, runChaos } from "./run.ts";
import { interruptUpgrade } from "./upgrade.ts";

const USAGE = `Usage: npm run chaos -- [PART...] [--short] [--seed N] [--faults N] [--readings N] [--inputs N] [--cells LAYOUT]

  PART        parsers, faults, clock, expiry, upgrade, proof; all by default
  --short     Only parsers and faults: each common fault, with few readings and inputs
  --seed      Repeats a run's faults and inputs; random by default, and 1 with --short
  --faults    At least this many faults; 200 by default
  --cells     plain:N, or citus:N, which adds faults of its workers; TEST_CELLS by default, and plain:2 with --short
  --readings  At least this many acknowledged readings; 1,000,000 by default
  --inputs    This many for the quickest parsers, and a share for the others; 1,000,000 by default`;

const FULL = { seed: randomInt(2 ** 31), faults: 200, readings: 1_000_000, inputs: 1_000_000 };
// One less than a deck, which may lack its full disk.
const SHORT = { seed: 1, faults: FAULTS_A_DECK - 1, readings: 3000, inputs: 20_000 };
/** Less than a fault takes, so that the readings keep up with the faults. */
const SECONDS_A_FAULT = 1.15;
const CLOCK_ROUNDS = ["clock ahead", "clock back", "clock ahead", "clock back"].flatMap((kind) => [
  kind,
  "kill",
  "receivers fail",
  "receivers hang",
]);
const CHECKS = [
  ...Object.keys({ ...FINAL_CHECKS, ...ONCE_DRAINED }),
  "settings",
  "alarms",
  "quota",
  "recovered",
  "no defect logged",
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    short: { type: "boolean" },
    help: { type: "boolean" },
    cells: { type: "string" },
    ...Object.fromEntries(Object.keys(FULL).map((name) => [name, { type: "string" }])),
  },
});
const numbers = Object.entries(values.short ? SHORT : FULL).map(([name, usual]) => [
  name,
  Number(values[name] ?? usual),
]);
const { seed, faults, readings, inputs } = Object.fromEntries(numbers);
const cells = values.cells ?? (values.short ? "plain:2" : TEST_CELLS);
const totals = { pass: 0, fail: 0 };

function show(violations) {
  for (const what of violations.slice(0, 5)) console.log(`       ${what.slice(0, 3000)}`);
}

function verdict(check, violations = []) {
  totals[violations.length > 0 ? "fail" : "pass"] += 1;
  console.log(`${violations.length > 0 ? "FAILED" : "ok    "} ${check}`);
  show(violations);
}

function verdicts(checks, violations) {
  for (const check of violations.has(BROKE_OFF) ? violations.keys() : checks) verdict(check, violations.get(check));
}

const PARTS = {
  async parsers() {
    verdict("parsers", await fuzzParsers(seed, inputs));
    // The test suite has a short fuzz of the C client.
    if (!values.short) verdict("the C client's parsers", await fuzzFirmware(seed, inputs));
  },
  async faults() {
    const violations = await runChaos({
      seed,
      cells,
      kinds: dealKinds(createRandom(seed, "kinds"), parseLayout(cells)),
      readingsASecond: Math.max(parseLayout(cells).citus ? 60 : 300, readings / (faults * SECONDS_A_FAULT)),
      readingsAFault: readings / faults,
      isEnough: (faultsDone, readingsDone) => faultsDone >= faults && readingsDone >= readings,
    });
    verdicts(CHECKS, violations);
  },
  async clock() {
    const violations = await runChaos({
      seed,
      cells,
      kinds: CLOCK_ROUNDS,
      readingsASecond: 300,
      devicesBehindMs: 2 * 3_600_000,
    });
    verdicts(CHECKS, violations);
  },
  async expiry() {
    const kinds = ["restart", "freeze", "cut", "end backends"].flatMap((kind) => [
      "clock drops a period",
      "kill",
      kind,
    ]);
    const violations = await runChaos({ seed, kinds, readingsASecond: 600, scenario: readThroughExpiry });
    verdicts(EXPIRY_CHECKS, violations);
  },
  async upgrade() {
    verdict("upgraded whole", await interruptUpgrade(createRandom(seed, "upgrade")));
  },
  async proof() {
    for (const mutant of MUTANTS) {
      console.log(`-- with ${mutant.name}`);
      const violations = await runChaos({ seed, mutant, kinds: mutant.faults, readingsASecond: 1000 });
      const caught = mutant.caughtBy.filter((check) => violations.has(check));
      for (const [check, [first]] of violations) show([`${check}: ${first}`]);
      verdict(`the harness catches ${mutant.name}`, caught.length > 0 ? [] : ["It went unnoticed."]);
    }
  },
};

const isUnderstood =
  positionals.every((part) => Object.hasOwn(PARTS, part)) && numbers.every(([, n]) => Number.isInteger(n) && n > 0);
if (values.help || !isUnderstood) {
  console.log(USAGE);
  process.exit(isUnderstood ? 0 : 2);
}
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
// Even a run without the proof notices when a mutation has stopped applying.
for (const mutant of MUTANTS) mutatedSource(mutant);

const usualParts = Object.keys(PARTS).filter((part) => !values.short || ["parsers", "faults"].includes(part));
for (const part of positionals.length > 0 ? positionals : usualParts) {
  console.log(`== ${part}, seed ${seed}`);
  await PARTS[part]();
}
console.log(`\n${totals.pass} pass\n${totals.fail} fail`);
process.exit(totals.fail > 0 ? 1 : 0);
