import { expect, test } from "bun:test";
import { readDevices } from "../../src/fleet/import-rows.ts";

const read = (text) => readDevices(Buffer.from(text));

test.each([
  ["```csv\nname\nShed\n```\n", 1],
  ["Here is the list:\n\n~~~\nname;external_id\nShed;1\n~~~\nAnything else?\n", 3],
  ["name,external_id\r\nShed,1\r\n```,\r\n", 3],
])("a Markdown code fence is refused by its row, and never becomes a device: %j", async (text, row) => {
  await expect(read(text)).rejects.toMatchObject({
    status: 400,
    details: { errors: [{ row, message: expect.stringContaining("Markdown code fence") }] },
  });
});

test("a name may hold backticks", async () => {
  expect((await read("name\n`Shed`\n```a``` b\n")).enrolments.length).toBe(2);
});

test.each(["Total,,90", "Grand total:,,", "SUM,,90"])("a row of totals never becomes a device: %j", async (totals) => {
  await expect(
    read(`name,external_id,expected_interval_seconds\nShed,1,30\nBarn,2,60\n${totals}\n`),
  ).rejects.toMatchObject({
    details: { errors: [{ row: 4, column: "name", message: expect.stringContaining("row of totals") }] },
  });
});

test("a device with an external ID may be named Total", async () => {
  expect((await read("name,external_id\nTotal,7\nTotal flow,\n")).enrolments.length).toBe(2);
});
