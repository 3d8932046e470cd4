import { setTimeout as sleep } from "node:timers/promises";

const TIMEOUT_MS = 30_000;
const RATE_LIMIT_TRIES = 10;

export type ApiClient = {
  call<Answer>(method: string, path: string, body?: unknown): Promise<Answer>;
  /** Every item of a list, across its pages. */
  list<Item>(path: string): Promise<Item[]>;
};

type Page<Item> = { data: Item[]; next_cursor: string | null };

/** The simulator and the demo use Waybill as any other program would. */
export function createApiClient(url: string, apiKey: string): ApiClient {
  const base = url.replace(/\/+$/, "");

  async function call<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
    for (let tries = 1; ; tries++) {
      const response = await fetch(base + path, {
        method,
        headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
        body: JSON.stringify(body),
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }).catch(() => {
        throw new Error(`No answer from ${new URL(base).origin}. Is Waybill running there?`);
      });
      const answer: unknown = await response.json().catch(() => undefined);
      if (response.ok && answer) return answer as Answer;
      if (response.status !== 429 || tries === RATE_LIMIT_TRIES) {
        const { detail = "" } = Object(answer);
        throw new Error(`${method} ${path} was answered with ${response.status}. ${detail}`.trim());
      }
      await sleep(1000 * Math.min(Number(response.headers.get("retry-after")) || 1, 10));
    }
  }

  async function list<Item>(path: string): Promise<Item[]> {
    let page = await call<Page<Item>>("GET", path);
    const items = page.data;
    while (page.next_cursor) {
      const cursor = `${path.includes("?") ? "&" : "?"}cursor=${encodeURIComponent(page.next_cursor)}`;
      page = await call<Page<Item>>("GET", path + cursor);
      items.push(...page.data);
    }
    return items;
  }

  return { call, list };
}
