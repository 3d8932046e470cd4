import { afterAll, setDefaultTimeout } from "bun:test";
import { stopTestCluster } from "./cluster.ts";

// Tests wait on conditions, so a long limit costs nothing and spares a busy machine false failures.
setDefaultTimeout(120_000);

afterAll(stopTestCluster, 120_000);
