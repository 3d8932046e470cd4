import { spyOn } from "bun:test";
import { join } from "node:path";
import { RedisClient } from "bun";
import { scratchFolder } from "../support/scratch.ts";
import { until } from "../support/until.ts";

const TOKEN = "upstash-token-for-tests";

/** As much of Upstash's REST API as the limiter uses, in front of a real Redis that runs its scripts. */
export async function startUpstash() {
  const dir = scratchFolder();
  const socket = join(dir, "redis.sock");
  const child = Bun.spawn(["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", dir], {
    stdout: "ignore",
  });
  const connect = async () => {
    const client = new RedisClient(`redis+unix://${socket}`, { autoReconnect: false });
    return client.connect().then(
      () => client,
      () => null,
    );
  };
  const redis = await until(connect);
  const state = { answers: true };
  // On a busy machine an answer can take longer than the limiter waits, so time limits run only once answers stop.
  const { timeout } = AbortSignal;
  const timeLimits = spyOn(AbortSignal, "timeout").mockImplementation((ms) =>
    state.answers ? new AbortController().signal : timeout(ms),
  );

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      if (!state.answers) return new Promise(() => {});
      if (request.headers.get("authorization") !== `Bearer ${TOKEN}`) {
        return Response.json({ error: "Unauthorized" }, { status: 401 });
      }
      const [command, ...words] = await request.json();
      // The scripts begin with a flag that only Upstash knows.
      const args = words.map((word) => String(word).replace(/^#!lua.*\n/, ""));
      return redis.send(command, args).then(
        (result) => Response.json({ result }),
        (error) => Response.json({ error: error.message }, { status: 400 }),
      );
    },
  });

  return {
    env: { UPSTASH_REDIS_REST_URL: server.url.origin, UPSTASH_REDIS_REST_TOKEN: TOKEN },
    keys: () => redis.send("keys", ["*"]),
    stopAnswering() {
      state.answers = false;
    },
    async [Symbol.asyncDispose]() {
      timeLimits.mockRestore();
      void server.stop(true);
      redis.close();
      child.kill();
      await child.exited;
    },
  };
}
