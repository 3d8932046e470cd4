import { atMost, compared, figure, millis } from "../report.ts";
import { measureSearch } from "../search.ts";

/** Every read is printed. The table gets the middle one and the worst. */
export async function search() {
  const reads = (await measureSearch()).sort((a, b) => a.ratio - b.ratio);
  for (const { name, small_ms, large_ms, ratio } of reads) {
    console.log(`  ${name}: ${millis(small_ms)}, then ${millis(large_ms)}; ratio ${figure(ratio)}`);
  }
  const line = (which, { name, small_ms, large_ms, ratio }) =>
    compared(
      `The ${which} of ${reads.length} reads at 2,000,000 deliveries, against 200,000: ${name}`,
      { ours: large_ms, baseline: small_ms, ratio },
      millis,
      atMost(2),
    );
  return [line("median", reads[reads.length >> 1]), line("worst", reads.at(-1))];
}
