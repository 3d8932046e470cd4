import { equal } from "node:assert/strict";
import { apiClient, OPERATOR_TOKEN } from "../../support/client.ts";
import { SECRET } from "../../support/numbered.ts";
import { once, range, WIDE_OPEN } from "../fixtures.ts";
import { compare, medians } from "../measure.ts";
import { atLeast, atMost, compared, figure, measured, perSecond } from "../report.ts";
import { openStage, receiverOrigin } from "../stage.ts";
import { clockMs } from "../system.ts";
import { timePublisher } from "./publish.ts";

const CUSTOMERS = range(2000).map((number) => `customer-${number}`);
const CALLS_AT_ONCE = 8;

async function forEachCustomer(call) {
  const left = CUSTOMERS.values();
  await Promise.all(
    range(CALLS_AT_ONCE).map(async () => {
      for (const customer of left) await call(customer);
    }),
  );
}

/** Gives the platform key, and how many calls a customer took and how many customers came a second. */
async function onboardAll(url) {
  const { key } = await apiClient(url, OPERATOR_TOKEN).post("/v1/platform-keys", { name: "shop", role: "admin" });
  const platform = apiClient(url, key);
  let calls = 0;
  const startMs = clockMs();
  await forEachCustomer((name) => {
    calls += 1;
    return platform.put(`/v1/workspaces/by-external-id/${name}`, { name, limits: WIDE_OPEN });
  });
  return { key, callsEach: calls / CUSTOMERS.length, rate: (CUSTOMERS.length * 1000) / (clockMs() - startMs) };
}

async function measureOnboarding() {
  await using stage = await openStage();
  const { url } = await stage.serve();
  const { key, callsEach, rate } = await onboardAll(url);
  // Nothing more is needed: every customer can be published to, and there is no further key to store.
  for (const some of [CUSTOMERS.slice(0, 1000), CUSTOMERS.slice(1000)]) {
    const events = some.map((workspace) => ({ workspace, type: "order.paid", payload: {} }));
    await apiClient(url, key).post("/v1/platform/events", { events });
  }
  equal(await stage.count("events where type = 'order.paid'"), CUSTOMERS.length);
  equal(await stage.count("api_keys"), 0);
  return { callsEach, rate };
}

export async function onboarding() {
  const { callsEach, rate } = await medians(measureOnboarding);
  const show = (calls) => `${figure(calls)}, at ${perSecond(rate)}`;
  return [measured("Calls to onboard each of 2,000 customers", callsEach, show, atMost(1))];
}

/** Each customer has one destination. */
const customers = once(async () => {
  await using stage = await openStage();
  const server = await stage.serve({ roles: "web", profiled: false });
  const { key } = await onboardAll(server.url);
  const destination = { name: "shop", url: `${receiverOrigin}/healthy`, secret: SECRET, event_types: ["order.paid"] };
  await forEachCustomer(async (name) => {
    const headers = { "waybill-workspace": name };
    equal((await apiClient(server.url, key).call("POST", "/v1/destinations", destination, headers)).status, 201);
  });
  await server.stop();
  return await stage.keep({ key });
});

/** Events a second with one platform key, dealt to the workspaces in turn, with the worker off. */
async function publishRate(workspaces, settings) {
  const fixture = await customers();
  await using stage = await openStage(fixture);
  const { url } = await stage.serve({ roles: "web" });
  const label = `${settings.eventsARequest} a request, over ${workspaces.length}`;
  const load = { url, key: fixture.key, workspaces, ...settings };
  const { rate, accepted } = await timePublisher(label, stage, "toCustomers", load);
  equal(await stage.backlog(), accepted);
  return rate;
}

export async function manyWorkspaces() {
  const against1 = (settings) =>
    compare(
      () => publishRate(CUSTOMERS, settings),
      () => publishRate(CUSTOMERS.slice(0, 1), settings),
    );
  const singles = await against1({ connections: 64, eventsARequest: 1 });
  const batches = await against1({ connections: 8, eventsARequest: 100 });
  return [
    compared("Publishing single events over 2,000 workspaces, against one", singles, perSecond, atLeast(0.5)),
    compared("Publishing batches of 100 over 2,000 workspaces, against one", batches, perSecond, atLeast(0.5)),
  ];
}
