import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import * as v from "valibot";
import { EXAMPLES } from "../../src/api/openapi/examples.ts";
import { nameOf, ROUTE_SCHEMAS } from "../../src/api/openapi/names.ts";
import { ROUTES } from "../../src/api/routes.ts";
import { API_ERROR_CODES, CONSOLE_ERROR_CODES } from "../../src/platform/error-codes.ts";
import { PROJECT_ROOT } from "../support/process.ts";
import { startReceiver } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { startWaybill } from "../support/waybill.ts";
import { exampleOf, furnish, send } from "./examples.ts";

const wb = await startWaybill();
afterAll(wb.dispose);
const ws = await wb.createWorkspace({ external_id: "customer-17" });
const document = await wb.client().get("/openapi.json");
const { schemas, responses } = document.components;
const read = (path) => Bun.file(join(PROJECT_ROOT, path)).text();

/** With every object closed, so that a field which the document leaves out is a fault too. */
function faultsOf(schema, value) {
  const closed = JSON.parse(JSON.stringify({ ...schema, components: { schemas } }), (_key, node) =>
    node?.type === "object" && node.properties ? { additionalProperties: false, ...node } : node,
  );
  const { errors } = new Validator(closed, "2020-12").validate(value);
  return errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
}

const operationOf = ({ method, path }) => document.paths[path][method.toLowerCase()];
const problemSchemaOf = (path) =>
  responses[document.paths[path].post.responses["4XX"].$ref.split("/").at(-1)].content["application/problem+json"]
    .schema;

test("every JSON body and answer has a name of its own, and no name or example is for a route that is gone", () => {
  const unnamed = ROUTES.filter((route) => {
    const { requestBody, responses } = operationOf(route);
    return [requestBody, ...Object.values(responses)].some((body) => {
      const schema = body?.content?.["application/json"]?.schema;
      return schema && !schema.$ref;
    });
  });
  expect(unnamed.map(nameOf)).toEqual([]);
  const names = Object.values(ROUTE_SCHEMAS).flatMap(Object.values);
  expect(names).toEqual([...new Set(names)]);
  expect(ROUTES.map(nameOf)).toEqual(expect.arrayContaining(Object.keys({ ...ROUTE_SCHEMAS, ...EXAMPLES })));
});

test("every request body has an example that its route takes, and every example fits its schema", () => {
  const lacking = ROUTES.filter((route) => {
    const example = EXAMPLES[nameOf(route)]?.body;
    return route.body ? !v.is(route.body, example) : route.raw && !example;
  });
  expect(lacking.map(nameOf)).toEqual([]);

  const operations = [...ROUTES.map(operationOf), ...Object.values(document.webhooks).map(({ post }) => post)];
  const shown = [
    ...operations.flatMap((each) => [each.requestBody, ...Object.values(each.responses)]),
    ...Object.values(responses),
  ]
    .flatMap((body) => Object.values(body?.content ?? {}))
    .filter((content) => "example" in content);
  expect(shown.length).toBeGreaterThan(30);
  for (const { schema, example } of shown) expect([schema, faultsOf(schema, example)]).toEqual([schema, []]);
});

test("what can be read has no field that the document leaves out", async () => {
  await using receiver = startReceiver({ respond: () => 400 });
  const home = await furnish(wb, receiver);
  const faults = [];
  for (const route of ROUTES.filter(({ method, response }) => method === "GET" && response)) {
    const key = ["operator", "platform"].includes(route.access) ? wb.operator.key : home.keys.admin;
    const { body } = await send(wb, key, route, exampleOf(route, home));
    const { schema } = operationOf(route).responses[200].content["application/json"];
    faults.push(...faultsOf(schema, body).map((fault) => `${nameOf(route)} ${fault}`));
  }
  expect(faults).toEqual([]);
});

test("the error codes of the source, the document and the manual are the same", async () => {
  const paths = [...new Bun.Glob("src/**/*.{ts,tsx}").scanSync(PROJECT_ROOT)];
  const source = (await Promise.all(paths.filter((path) => !path.endsWith("error-codes.ts")).map(read))).join("\n");
  const raised = source.matchAll(
    /(?:new Problem\(\s*\d+,|\btooMany\(|\bconflict\([^;]*?["`],)\s*"([a-z_]+)",?\s*[,)"`\w]/g,
  );
  const codes = new Set([...raised].map((match) => match[1]));
  expect(codes.size).toBeGreaterThan(25);
  expect([...codes.difference(new Set([...schemas.ErrorCode.enum, ...CONSOLE_ERROR_CODES]))]).toEqual([]);
  expect(schemas.ErrorCode.enum.filter((code) => !source.includes(`"${code}"`))).toEqual([]);

  const rows = (await read("docs/api.md")).matchAll(/^\| (\d{3}) +\|([^|]+)/gm);
  const listed = [...rows].flatMap(([, status, cell]) => cell.match(/\w+/g).map((code) => `${status} ${code}`));
  const known = Object.entries(API_ERROR_CODES).flatMap(([status, each]) => each.map((code) => `${status} ${code}`));
  expect(listed.sort()).toEqual(known.sort());
});

test("refusals of JSON and of CSV files have the shapes that their routes state", async () => {
  const path = `/v1/devices/import?profile_id=${await ws.createProfile()}`;
  const repeated = await ws.call("POST", path, "name,external_id\na,x\nb,x\n");
  expect(repeated.body).toEqual(responses.ImportProblem.content["application/problem+json"].example);
  for (const { body } of [repeated, await ws.call("POST", path, ""), await ws.call("POST", "/v1/devices/import", "")])
    expect(faultsOf(problemSchemaOf("/v1/devices/import"), body)).toEqual([]);

  const lacking = await ws.call("POST", "/v1/events", { type: "order.paid" });
  expect(lacking.body).toEqual(responses.Problem.content["application/problem+json"].example);
  const large = await ws.call("POST", "/v1/events", { type: "order.paid", payload: "x".repeat(300_000) });
  const unknown = await ws.call("POST", "/v1/recoveries", EXAMPLES["POST /v1/recoveries"].body);
  for (const { body } of [large, unknown]) expect(faultsOf(problemSchemaOf("/v1/events"), body)).toEqual([]);
});

test("the document has the workspace and conversion headers", () => {
  const { parameters, responses } = document.paths["/v1/events"].get;
  expect(parameters).toContainEqual(expect.objectContaining({ name: "Waybill-Workspace", in: "header" }));
  expect(responses[200].headers).toHaveProperty("Waybill-History-Converted");
});

test("real webhooks are as the document and docs/webhooks.md describe them", async () => {
  await using single = startReceiver();
  await using batched = startReceiver();
  const destination = await ws.createDestination(single);
  await ws.createDestination(batched, { batch: { max_events: 10 } });
  await ws.put("/v1/event-types/a.b", { description: "d", example: {}, ocsf: { class_uid: 3002, activity_id: 1 } });
  await ws.post("/v1/events", {
    ...EXAMPLES["POST /v1/events"].body,
    type: "a.b",
    correlation_id: "c",
    severity: 3,
    occurred_at: "2026-01-01T00:00:00Z",
    actor: { id: "81", name: "kim" },
    source_ip: "192.0.2.7",
    outcome: "failure",
  });
  await ws.post(`/v1/destinations/${destination.id}/test`, { event_type: "a.b" });
  await (await wb.udp()).confirm(framesOf((await ws.createDevice({ external_id: "CR-1" })).credential)(0));

  const page = await read("docs/webhooks.md");
  const received = { event: await single.waitFor(3), batch: await batched.waitFor(1) };
  for (const [name, requests] of Object.entries(received)) {
    const { parameters, requestBody } = document.webhooks[name].post;
    for (const { json, headers } of requests) {
      expect(faultsOf(requestBody.content["application/json"].schema, json)).toEqual([]);
      const own = Object.keys(headers).filter((header) => /^(webhook|x)-/.test(header));
      expect(own.sort()).toEqual(parameters.map((parameter) => parameter.name).sort());
      for (const header of Object.keys(headers)) expect(page).toContain(`${header}: `);
    }
  }
  for (const key of Object.keys(schemas.Envelope.properties)) expect(page).toContain(`\`${key}\``);
});
