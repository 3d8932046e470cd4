import { expect, test } from "bun:test";
import { readSettings } from "../../src/platform/settings.ts";

test("the defaults keep the web server private and allow no private network", () => {
  expect(readSettings({ PORT: "" })).toMatchObject({
    httpHost: "127.0.0.1",
    httpPort: 8080,
    udpHost: "::",
    udpPort: 8081,
    roles: ["gateway", "worker", "web"],
    allowNetworks: [],
    operatorToken: undefined,
  });
});

test.each([
  ["PORT", "80a"],
  ["WAYBILL_UDP_PORT", "65536"],
  ["WAYBILL_MASTER_KEY", "hunter2"],
  ["WAYBILL_OPERATOR_TOKEN", "hunter2"],
  ["DATABASE_URL", "mysql://root:hunter2@db/waybill"],
  ["WAYBILL_ROLES", "gateway,wroker"],
  ["WAYBILL_ALLOW_NETWORKS", "10.0.0.0/8,10.1.2.3"],
  ["WAYBILL_PUBLIC_URL", "waybill.example"],
  ["WAYBILL_CONCURRENCY", "-1"],
  ["WAYBILL_HISTORY_RETENTION_SECONDS", "3599"],
  ["WAYBILL_MAX_FRAME_BYTES", "1401"],
  ["UPSTASH_REDIS_REST_TOKEN", "hunter2"],
])("a bad %s is named, and its value is not repeated", (name, value) => {
  expect(() => readSettings({ [name]: value })).toThrow(name);
  expect(() => readSettings({ [name]: value })).not.toThrow(value);
});

test("an external database needs a master key", () => {
  expect(() => readSettings({ DATABASE_URL: "postgres://db/waybill" })).toThrow("WAYBILL_MASTER_KEY is required");
});
