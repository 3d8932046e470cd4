import { atMost, compared, millis } from "../report.ts";
import { measureSearch } from "../search.ts";

export async function search() {
  return (await measureSearch()).map(({ name, small_ms, large_ms, ratio }) =>
    compared(`At 2,000,000 against 200,000: ${name}`, { ours: large_ms, baseline: small_ms, ratio }, millis, atMost(2)),
  );
}
