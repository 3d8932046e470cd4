import * as v from "valibot";
import { csvDownload } from "../../fleet/csv-out.ts";
import { credentialsCsv, importDevices, importedJson, previewImport } from "../../fleet/import.ts";
import { IMPORT_COLUMNS, MAX_IMPORT_BYTES } from "../../fleet/import-rows.ts";
import { uuid } from "../../platform/input.ts";
import { Count, Id, type Route, route } from "../route.ts";
import { DeviceBasics, IssuedCredential } from "./devices.ts";
import { Forecast } from "./health.ts";

const Warnings = v.pipe(
  v.array(
    v.object({
      code: v.literal("falling_behind"),
      destination_id: Id,
      destination_name: v.string(),
      message: v.string(),
      ...Forecast.entries,
    }),
  ),
  v.description("Destinations whose limits are below what the devices' expected intervals imply."),
);

const SampleRow = v.object({
  ...v.omit(DeviceBasics, ["profile_id"]).entries,
  id: v.nullable(Id),
  wire_id: v.nullable(Count),
});

const Preview = v.object({
  header_row: Count,
  columns: v.array(v.picklist(IMPORT_COLUMNS)),
  profile_name: v.string(),
  devices: Count,
  imported_credentials: Count,
  names_in_use: v.pipe(Count, v.description("Rows whose name a device already has, as after an earlier import.")),
  sample: v.array(SampleRow),
  warnings: Warnings,
});

const upload = {
  method: "POST",
  access: "admin",
  raw: "text/csv",
  maxBodyBytes: MAX_IMPORT_BYTES,
  isImport: true,
} as const;

export const deviceImportRoutes: Route[] = [
  route({
    ...upload,
    path: "/v1/devices/import",
    summary: "Import up to 100,000 devices, all or nothing",
    description:
      `The columns are ${IMPORT_COLUMNS.join(", ")}; only name is required. Errors carry a row and a column. ` +
      "The credentials are shown this once, in the file's order, as JSON or with `format=csv` as a file. " +
      "The header `Waybill-Falling-Behind` lists the IDs of the destinations in `warnings`, if there are any.",
    query: v.strictObject({ profile_id: uuid, format: v.optional(v.picklist(["json", "csv"]), "json") }),
    status: 201,
    download: "text/csv",
    response: v.object({
      data: v.array(v.object({ ...DeviceBasics.entries, credential: IssuedCredential })),
      warnings: Warnings,
    }),
    async handle({ app, actor, query, bytes }) {
      const { result, warnings } = await importDevices(app, actor, query.profile_id, bytes);
      const response =
        query.format === "csv"
          ? csvDownload("credentials.csv", credentialsCsv(result), 201)
          : new Response(importedJson(result, warnings), {
              status: 201,
              headers: { "content-type": "application/json" },
            });
      for (const { destination_id } of warnings) response.headers.append("waybill-falling-behind", destination_id);
      return response;
    },
  }),
  route({
    ...upload,
    path: "/v1/devices/import/preview",
    summary: "Check an import without storing anything",
    description: "It refuses what the import would, with the same errors.",
    query: v.strictObject({ profile_id: uuid }),
    response: Preview,
    handle: ({ app, actor, query, bytes }) => previewImport(app, actor, query.profile_id, bytes),
  }),
];
