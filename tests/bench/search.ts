import { stopTestCluster } from "../support/cluster.ts";
import { startWaybill } from "../support/waybill.ts";
import { loadHistory } from "./search-history.ts";

const SIZES = [200_000, 2_000_000];
const ROUNDS = 15;

function requestsOf({ workspace, filters, traced }) {
  const preview = (filter) => () => workspace.post("/v1/recoveries/preview", { filter });
  const get = (path) => () => workspace.get(path);
  const searches = Object.entries(filters).flatMap(([name, values]) =>
    Object.entries(values).map(([kind, value]) => [
      `${name}, ${kind}`,
      get(`/v1/deliveries?${new URLSearchParams({ [name]: value })}`),
    ]),
  );
  return new Map([
    ...searches,
    ["preview", preview({})],
    ["preview of an error category", preview({ error_category: filters.error_category.common })],
    ["preview of a destination with no failures", preview({ destination_id: filters.destination_id.rare })],
    ["trace", get(`/v1/deliveries/${traced.id}`)],
    ["health", get(`/v1/destinations/${traced.destination_id}/health`)],
    ["overview", get("/v1/overview")],
  ]);
}

async function timed(request) {
  const start = performance.now();
  await request();
  return performance.now() - start;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The two sizes take turns, so that other load on the machine falls on both alike. */
async function compare(small, large, label) {
  const results = [];
  for (const name of small.keys()) {
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++)
      rounds.push([await timed(small.get(name)), await timed(large.get(name))]);
    const [small_ms, large_ms] = [0, 1].map((size) => median(rounds.map((pair) => pair[size])));
    results.push({ name: `${name} (${label})`, small_ms, large_ms, ratio: large_ms / small_ms });
  }
  return results;
}

/** Times each read of the evidence over HTTP at both sizes, first without the planner's statistics and then with them. */
export async function measureSearch() {
  await using servers = new AsyncDisposableStack();
  const loaded = [];
  for (const rows of SIZES) {
    const waybill = servers.use(
      await startWaybill({ env: { WAYBILL_ROLES: "web", WAYBILL_API_RATE_PER_SECOND: "100000" } }),
    );
    for (const table of ["deliveries", "events", "payloads", "attempts", "queue"]) {
      await waybill.sql`alter table ${waybill.sql(table)} set (autovacuum_enabled = false)`;
    }
    loaded.push({ waybill, requests: requestsOf(await loadHistory(waybill, rows)) });
  }
  const [small, large] = loaded.map(({ requests }) => requests);
  const blind = await compare(small, large, "no statistics");
  for (const { waybill } of loaded) await waybill.sql`analyze`;
  return [...blind, ...(await compare(small, large, "analyzed"))];
}

if (import.meta.main) {
  const results = await measureSearch().finally(stopTestCluster);
  console.table(
    results.map(({ name, small_ms, large_ms, ratio }) => ({
      name,
      small_ms: small_ms.toFixed(1),
      large_ms: large_ms.toFixed(1),
      ratio: ratio.toFixed(2),
    })),
  );
}
