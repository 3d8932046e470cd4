// A complete receiver: WEBHOOK_SECRETS=whsec_... bun examples/receiver/server.ts
import { Database } from "bun:sqlite";
import { verifyWebhook, WebhookError } from "waybill/receiver";

const { WEBHOOK_SECRETS, DATABASE_FILE = "receiver.sqlite", HOST = "127.0.0.1", PORT = "9000" } = process.env;
if (!WEBHOOK_SECRETS) throw new Error("Set WEBHOOK_SECRETS to the destination's secret, or to several with commas.");
const secrets = WEBHOOK_SECRETS.split(",").map((secret) => secret.trim());

const db = new Database(DATABASE_FILE, { strict: true });
// Waybill does not send an event again after a 2xx, so each commit must reach the disk first.
db.run(`
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA busy_timeout = 5000;
  CREATE TABLE IF NOT EXISTS events (
    id TEXT PRIMARY KEY, type TEXT NOT NULL, timestamp TEXT NOT NULL, envelope TEXT NOT NULL
  );
  CREATE TABLE IF NOT EXISTS latest_state (
    resource_type TEXT, resource_id TEXT, version INTEGER NOT NULL, event_id TEXT NOT NULL, payload TEXT,
    PRIMARY KEY (resource_type, resource_id)
  );
`);

// SQLite cuts the envelopes out of the body's own text, which keeps digits that JSON.parse would round.
const envelopeTexts = db.query<{ value: string }, [string]>(
  "SELECT value FROM json_each(iif(json_type(?1) = 'array', ?1, '[' || ?1 || ']')) ORDER BY key",
);
const insertEvent = db.query(`
  INSERT INTO events VALUES (?1 ->> 'id', ?1 ->> 'type', ?1 ->> 'timestamp', ?1) ON CONFLICT (id) DO NOTHING
`);
// Events arrive in any order, so the state moves only to a higher version.
const advanceState = db.query(`
  INSERT INTO latest_state
  SELECT ?1 ->> '$.resource.type', ?1 ->> '$.resource.id', ?1 ->> '$.resource.version', ?1 ->> 'id', ?1 -> 'payload'
  WHERE ?1 ->> '$.resource.version' IS NOT NULL
  ON CONFLICT DO UPDATE SET version = excluded.version, event_id = excluded.event_id, payload = excluded.payload
  WHERE excluded.version > latest_state.version
`);

const store = db.transaction((body: string): void => {
  for (const { value } of envelopeTexts.all(body)) {
    const isNew = insertEvent.run(value).changes > 0;
    if (isNew) advanceState.run(value);
  }
});

const server = Bun.serve({
  hostname: HOST,
  port: Number(PORT),
  development: false,
  maxRequestBodySize: 2 * 1024 * 1024,
  async fetch(request: Request): Promise<Response> {
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { allow: "POST" } });
    const body = await request.text();
    try {
      verifyWebhook({ body, headers: request.headers }, { secrets });
    } catch (error) {
      if (error instanceof WebhookError) return new Response(error.message, { status: error.status });
      throw error;
    }
    // If this throws, the answer is 500 and Waybill tries again. A duplicate gets 204 like the original.
    store(body);
    return new Response(null, { status: 204 });
  },
});

console.log(`Receiving on ${server.url} into ${DATABASE_FILE}`);
