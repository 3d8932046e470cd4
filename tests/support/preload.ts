import { setDefaultTimeout } from "bun:test";

// Tests wait on conditions, so a long limit costs nothing and spares a busy machine false failures.
const TIMEOUT_MS = 120_000;

// Bun resets the default for each test file and has no setting for it, so it is set again as each one loads.
Bun.plugin({
  name: "default test timeout",
  setup(build) {
    build.onLoad({ filter: /\.test\.tsx?$/ }, async ({ path }) => {
      setDefaultTimeout(TIMEOUT_MS);
      return { contents: await Bun.file(path).text(), loader: path.endsWith("x") ? "tsx" : "ts" };
    });
  },
});
