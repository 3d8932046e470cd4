import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { stringify } from "csv-stringify/sync";

export type Cell = string | number | bigint | boolean | null | undefined;

const FOR_SPREADSHEETS = { escape_formulas: true, record_delimiter: "windows", quoted_match: /[\r\n;\t]/ } as const;

/** Encodes each piece only when the reader asks for it, so that a long download is never whole in memory. */
export function textStream(pieces: Iterator<string> | AsyncIterator<string>): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller): Promise<void> {
      // A fast reader would otherwise keep the event loop to itself.
      await yieldToEventLoop();
      const piece = await pieces.next();
      if (piece.done) controller.close();
      else controller.enqueue(Buffer.from(piece.value));
    },
  });
}

/** CSV in which no text can pass for a formula. The byte-order mark tells Excel that it is UTF-8. */
export function csvStream(
  header: string[],
  pages: Iterable<Cell[][]> | AsyncIterable<Cell[][]>,
): ReadableStream<Uint8Array> {
  async function* lines(): AsyncGenerator<string> {
    yield stringify([header], { ...FOR_SPREADSHEETS, bom: true });
    for await (const rows of pages) yield stringify(rows, { ...FOR_SPREADSHEETS, cast: { boolean: String } });
  }
  return textStream(lines());
}

export function csvDownload(fileName: string, csv: ReadableStream<Uint8Array>, status = 200): Response {
  const headers = {
    "content-type": "text/csv; charset=utf-8",
    "content-disposition": `attachment; filename="${fileName}"`,
    "cache-control": "no-store",
  };
  return new Response(csv, { status, headers });
}
