import { Problem } from "../platform/errors.ts";
import { type FieldError, parseInput } from "../platform/input.ts";
import { columnName, readSheet, type SheetRow, unreadable } from "./csv-in.ts";
import { Enrolment } from "./enrol.ts";
import { PackedList } from "./packed-list.ts";

export const MAX_IMPORT_ROWS = 100_000;
export const MAX_IMPORT_BYTES = 20 * 1024 * 1024;
export const MAX_IMPORT_ERRORS = 100;

export const IMPORT_COLUMNS = [
  "name",
  "id",
  "external_id",
  "expected_interval_seconds",
  "wire_id",
  "root_secret",
  "highest_sequence",
] as const;
type Column = (typeof IMPORT_COLUMNS)[number];
/** By position: a column, none, or one whose heading is at fault and whose cells are passed over. */
type Header = (Column | undefined | "refused")[];
type Cells = Partial<Record<Column, string>>;

/** No message quotes a cell of a device's row, since any of them may be a misplaced secret. */
export type RowError = { row: number | null; column: string | null; message: string };

export type Key = "id" | "external_id" | "wire_id";

export type Sheet = {
  header_row: number;
  columns: Column[];
  enrolments: PackedList<Enrolment>;
  /** What the expected intervals add up to. */
  readingsPerSecond: number;
  /** The row of each value that must be unique. */
  rowsByKey: Record<Key, Map<string | number, number>>;
  errors: RowError[];
};

const NUMBER_COLUMNS = ["expected_interval_seconds", "wire_id", "highest_sequence"] as const;
const SHORTENED = /^\d(?:[.,]\d+)?E\+\d+$/;
const TOTALS = /^(?:(?:grand |sub)?totals?|sum):?$/i;
const WHOLE_NUMBER = /^\d+(?:[.,]00?)?$/;

function rowProblem(status: 400 | 409, errors: RowError[]): Problem {
  const listed = errors.slice(0, MAX_IMPORT_ERRORS);
  const first = listed
    .slice(0, 3)
    .map(({ row, column, message }) =>
      column === null ? `Row ${row}: ${message}` : `Row ${row}, column ${column}: ${message}.`,
    );
  const more = listed.length > first.length ? " There are more errors." : "";
  const message = `${first.join(" ")}${more} Nothing was imported.`;
  return new Problem(status, status === 400 ? "invalid" : "conflict", message, { errors: listed });
}

/** An unknown column is refused, since a misspelt `root_secret` would otherwise be dropped unseen. */
function readHeader(sheet: Sheet, { number: row, cells }: SheetRow): Header {
  const names = cells.map(columnName);
  sheet.header_row = row;
  return names.map((name, index) => {
    if (name === "") return undefined;
    const isRepeat = names.indexOf(name) < index;
    const column = IMPORT_COLUMNS.find((known) => known === name);
    if (column && !isRepeat) {
      sheet.columns.push(column);
      return column;
    }
    const message = isRepeat ? "appears twice" : `is not one of ${IMPORT_COLUMNS.join(", ")}: rename or remove it`;
    sheet.errors.push({ row, column: cells[index]?.slice(0, 40).toWellFormed() ?? null, message });
    return "refused";
  });
}

/** What a spreadsheet may have done to a number. Separators are not guessed at: 1.000 is one or a thousand. */
function spellingErrors(cells: Cells): FieldError[] {
  return [...NUMBER_COLUMNS, "external_id" as const].flatMap((field) => {
    const cell = cells[field];
    if (cell === undefined) return [];
    if (SHORTENED.test(cell)) {
      return { field, message: "was shortened to scientific notation by a spreadsheet: format the column as text" };
    }
    if (field === "external_id" || WHOLE_NUMBER.test(cell)) return [];
    return { field, message: "must be a whole number in digits, with no separator or unit" };
  });
}

function toEnrolment(cells: Cells): { enrolment?: Enrolment; errors: FieldError[] } {
  const misspelt = spellingErrors(cells);
  const [expected_interval_seconds, wire_id, highest_sequence] = NUMBER_COLUMNS.map((column) =>
    cells[column] === undefined ? undefined : Number.parseInt(cells[column], 10),
  );
  const { name, id, external_id, root_secret } = cells;
  const hasCredential = (wire_id ?? root_secret ?? highest_sequence) !== undefined;
  const credential = hasCredential ? { wire_id, root_secret, highest_sequence } : undefined;
  try {
    const enrolment = parseInput(Enrolment, { name, id, external_id, expected_interval_seconds, credential });
    return { enrolment, errors: misspelt };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const others = (error.details.errors as FieldError[])
      .map(({ field, message }) => ({ field: field.replace("credential.", ""), message }))
      .filter(({ field }) => !misspelt.some((known) => known.field === field));
    return { errors: [...misspelt, ...others] };
  }
}

/** Returns the row's errors. */
function addRow(sheet: Sheet, header: Header, { number: row, cells: texts }: SheetRow): FieldError[] {
  if (texts.length > 1 && texts.every((text, index) => columnName(text) === (header[index] ?? ""))) {
    return [{ field: "name", message: "repeats the header" }];
  }
  const cells: Cells = {};
  for (const [index, text] of texts.entries()) {
    const column = header[index];
    if (text === "" || column === "refused") continue;
    if (!column)
      return [{ field: String(index + 1), message: "has no heading: quote a cell that holds the delimiter" }];
    cells[column] = text;
  }
  if (TOTALS.test(cells.name ?? "") && !(cells.id ?? cells.external_id ?? cells.root_secret)) {
    return [{ field: "name", message: "looks like a row of totals: delete it, or give the device an external_id" }];
  }
  const { enrolment, errors } = toEnrolment(cells);
  if (enrolment && errors.length === 0) {
    sheet.enrolments.push(enrolment);
    sheet.readingsPerSecond += 1 / (enrolment.expected_interval_seconds ?? Infinity);
  }

  // A key that is valid in itself is checked even if its row has other errors, so that one pass finds them all.
  const wire_id = cells.wire_id && Number.parseInt(cells.wire_id, 10);
  const keys = { id: cells.id?.toLowerCase(), external_id: cells.external_id, wire_id };
  for (const [field, value] of Object.entries(keys)) {
    if (!value || errors.some((error) => error.field === field)) continue;
    const rows = sheet.rowsByKey[field as Key];
    if (rows.has(value)) errors.push({ field, message: `is the same as in row ${rows.get(value)}` });
    else rows.set(value, row);
  }
  return errors;
}

/**
 * Throws with every error in `details.errors`, as RowErrors. `findClashes` adds those that the file alone can't show;
 * if there are no others, the status is 409.
 */
export async function readDevices(
  file: Uint8Array,
  findClashes: (sheet: Sheet) => Promise<RowError[]> = async () => [],
): Promise<Sheet> {
  if (file.length > MAX_IMPORT_BYTES) throw new Problem(413, "request_too_large", "An import may be at most 20 MiB.");
  const rowsByKey = { id: new Map(), external_id: new Map(), wire_id: new Map() };
  const sheet: Sheet = {
    header_row: 0,
    columns: [],
    enrolments: new PackedList(),
    readingsPerSecond: 0,
    rowsByKey,
    errors: [],
  };
  const { errors } = sheet;
  let header: Header | undefined;
  await readSheet(file, "name", (row) => {
    if (header) {
      for (const { field, message } of addRow(sheet, header, row))
        errors.push({ row: row.number, column: field, message });
    } else {
      header = readHeader(sheet, row);
    }
    if (errors.length >= MAX_IMPORT_ERRORS) throw rowProblem(400, errors);
    if (sheet.enrolments.length > MAX_IMPORT_ROWS) {
      throw new Problem(413, "too_many_rows", "An import may have at most 100,000 rows. Split the file.");
    }
  }).catch((error: unknown) => {
    // A row that ends the reading is listed after the errors above it.
    const isUnreadableRow = error instanceof Problem && error.status === 400 && errors.length < MAX_IMPORT_ERRORS;
    if (!isUnreadableRow || errors.length === 0) throw error;
    errors.push(...(error.details.errors as RowError[]).filter(({ row }) => row));
  });
  const all = [...errors, ...(await findClashes(sheet))].sort((a, b) => Number(a.row) - Number(b.row));
  if (all.length > 0) throw rowProblem(errors.length > 0 ? 400 : 409, all);
  if (sheet.enrolments.length === 0) throw unreadable("The file has a header, but no device under it.");
  return sheet;
}
