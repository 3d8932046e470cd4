import { startRelay } from "../../support/relay.ts";
import { serveParent } from "../child.ts";

serveParent({ start: async (databaseUrl, delayMs) => (await startRelay(databaseUrl, { delayMs })).url });
