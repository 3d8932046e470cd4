import { expect, test } from "bun:test";
import { join } from "node:path";
import fly from "../../fly.toml";
import { createProgram } from "../../src/cli/program.ts";
import { createMetrics } from "../../src/platform/metrics.ts";
import { readSettings } from "../../src/platform/settings.ts";
import { PROJECT_ROOT } from "../support/process.ts";

const read = (path) => Bun.file(join(PROJECT_ROOT, path)).text();
const metricNames = () =>
  createMetrics()
    .registry.getMetricsAsArray()
    .map((metric) => metric.name);

function settingNames() {
  const names = new Set();
  readSettings(new Proxy({}, { get: (_env, name) => void names.add(name) }));
  names.delete("XDG_DATA_HOME");
  return [...names].sort();
}

test("docs/settings.md lists every setting and no other", async () => {
  const listed = [...(await read("docs/settings.md")).matchAll(/^\| `([A-Z_]+)`/gm)].map((match) => match[1]);
  expect(listed.sort()).toEqual(settingNames());
});

test("fly.toml sets real settings, and its ports and release command agree with them", () => {
  expect(settingNames()).toEqual(expect.arrayContaining(Object.keys(fly.env)));
  const settings = readSettings(fly.env);
  const [udp] = fly.services;
  expect(fly.http_service.internal_port).toBe(settings.httpPort);
  expect(fly.metrics.port).toBe(settings.metricsPort);
  expect([udp.internal_port, udp.ports[0].port]).toEqual([settings.udpPort, settings.udpPort]);
  expect(createProgram().commands.map((command) => command.name())).toContain(fly.deploy.release_command);
});

test("docs/operations.md describes every metric and alert, and the alerts use real metrics", async () => {
  const page = await read("docs/operations.md");
  const rules = Bun.YAML.parse(await read("examples/prometheus-alerts.yml")).groups.flatMap((group) => group.rules);
  for (const name of [...metricNames(), ...rules.map((rule) => rule.alert)]) expect(page).toContain(`\`${name}\``);
  const used = rules.flatMap((rule) => rule.expr.match(/waybill_\w+/g) ?? []);
  expect(metricNames()).toEqual(expect.arrayContaining(used.map((name) => name.replace(/_bucket$/, ""))));
});
