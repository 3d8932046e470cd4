import { STATUS_CODES } from "node:http";
import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import manifest from "../../package.json" with { type: "json" };
import { WORKSPACE_HEADER } from "../accounts/external-ids.ts";
import { uuid } from "../platform/input.ts";
import { type Access, Count, paramNames, type Route, statusOf } from "./route.ts";

const ProblemShape = v.looseObject({
  type: v.string(),
  title: v.string(),
  status: Count,
  code: v.pipe(v.string(), v.description("Stable: programs should go by this.")),
  detail: v.string(),
  errors: v.optional(v.array(v.looseObject({ field: v.string(), message: v.string() }))),
  retry_after_seconds: v.optional(Count),
});

const WHO: Record<Access, string> = {
  public: "Needs no key.",
  operator: "Needs the operator token.",
  platform: "Needs the operator token, or a platform key with the admin role.",
  platform_publisher: "Needs a platform key.",
  publisher: "Needs a publisher or admin key.",
  viewer: "Needs a viewer or admin key.",
  admin: "Needs an admin key.",
};

const SCHEMES: Partial<Record<Access, string[]>> = {
  public: [],
  operator: ["operatorToken"],
  platform: ["platformKey", "operatorToken"],
  platform_publisher: ["platformKey"],
};

function securityOf({ access, alsoOperator }: Route): object[] {
  const schemes = SCHEMES[access] ?? ["apiKey", "platformKey", ...(alsoOperator ? ["operatorToken"] : [])];
  return schemes.map((scheme) => ({ [scheme]: [] }));
}

const WORKSPACE_PARAMETER = {
  name: WORKSPACE_HEADER,
  in: "header",
  required: false,
  description: "With a platform key: the workspace's ID or external ID.",
  schema: { type: "string" },
};

const SERVICE_PATHS = {
  "/healthz": "Tell whether the process is alive",
  "/readyz": "Tell whether the process can work",
  "/openapi.json": "Read this document",
};

function describe(schema: v.GenericSchema): JsonSchema {
  // Checks that are code, such as "no lone surrogate", have no JSON Schema and are left out.
  const { $schema: _, ...json } = toJsonSchema(schema, {
    target: "draft-2020-12",
    typeMode: "input",
    errorMode: "ignore",
  });
  return json;
}

function parametersOf(row: Route): object[] {
  const inPath = paramNames(row).map((name) => ({
    name,
    in: "path",
    required: true,
    schema: describe(row.params?.[name] ?? uuid),
  }));
  const { properties = {}, required = [] } = row.query ? describe(row.query) : {};
  const inQuery = Object.entries(properties as Record<string, JsonSchema>).map(([name, schema]) => {
    // A query's default is written as the text that a caller would send.
    if (schema.type === "integer" && schema.default !== undefined) schema.default = Number(schema.default);
    return { name, in: "query", required: required.includes(name), description: schema.description, schema };
  });
  return [...inPath, ...inQuery, ...(SCHEMES[row.access] ? [] : [WORKSPACE_PARAMETER])];
}

function requestBodyOf({ body, raw }: Route): object | undefined {
  if (!body && !raw) return undefined;
  const schema = body ?? v.string();
  return { required: !v.is(schema, {}), content: { [raw ?? "application/json"]: { schema: describe(schema) } } };
}

function contentOf({ response, download }: Route): object | undefined {
  const json = response && { "application/json": { schema: describe(response) } };
  return download ? { ...json, [download]: { schema: describe(v.string()) } } : json;
}

function operationId(method: string, path: string): string {
  return `${method.toLowerCase()}${path.replace(/^\/v1/, "").replace(/\W+/g, "_").replace(/_$/, "")}`;
}

function operationOf(row: Route): object {
  const status = statusOf(row);
  const problem = { $ref: "#/components/responses/Problem" };
  return {
    operationId: operationId(row.method, row.path),
    tags: [row.path.split("/")[2]],
    summary: row.summary,
    description: [row.description, WHO[row.access]].filter(Boolean).join(" "),
    "x-access": row.access,
    security: securityOf(row),
    parameters: parametersOf(row),
    requestBody: requestBodyOf(row),
    responses: {
      [status]: {
        description: STATUS_CODES[status],
        content: contentOf(row),
      },
      "4XX": problem,
      "503": problem,
    },
  };
}

export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const row of routes) paths[row.path] = { ...paths[row.path], [row.method.toLowerCase()]: operationOf(row) };
  for (const [path, summary] of Object.entries(SERVICE_PATHS)) {
    const get = { operationId: operationId("GET", path), tags: ["service"], summary, description: WHO.public };
    paths[path] = { get: { ...get, "x-access": "public", security: [], responses: { 200: { description: "OK" } } } };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Waybill", version: manifest.version, description: manifest.description },
    servers: [{ url: "/" }],
    paths,
    components: {
      securitySchemes: {
        apiKey: { type: "http", scheme: "bearer", description: "An API key. It decides the workspace." },
        platformKey: { type: "http", scheme: "bearer", description: "One key for all workspaces with an external ID." },
        operatorToken: { type: "http", scheme: "bearer", description: "The value of WAYBILL_OPERATOR_TOKEN." },
      },
      responses: {
        Problem: {
          description: "An RFC 9457 problem",
          content: { "application/problem+json": { schema: describe(ProblemShape) } },
        },
      },
    },
  };
}
