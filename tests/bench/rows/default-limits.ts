import { createWorkspace } from "../../support/client.ts";
import { addDestination, publishNumbered, range } from "../fixtures.ts";
import { arrivalOf, arrivals, medians, rateDuring, verifyReceived } from "../measure.ts";
import { options } from "../options.ts";
import { openStage, receiver } from "../stage.ts";

/** Ten seconds' worth of gaps between requests. */
const GAPS = options.quick ? 20 : 100;

async function measurePace() {
  await using stage = await openStage();
  const server = await stage.serve({ roles: "web", profiled: false });
  await Promise.all(range(3).map(() => stage.serve({ roles: "worker" })));
  const admin = await createWorkspace(server.url);
  await addDestination(admin, "healthy");
  // The first few requests also open the workers' connections.
  const count = GAPS + 6;
  await publishNumbered(admin, count);
  await rateDuring("three workers", stage, arrivals, () => arrivalOf(count));
  await verifyReceived(count);
  const times = (await receiver.call("arrivedAt", 0, count)).sort();
  return { rate: (GAPS * 1000) / (times.at(-1) - times.at(-1 - GAPS)) };
}

export async function defaultLimits() {
  const { rate } = await medians(measurePace);
  const work = "Three workers, one destination at the default limits";
  // The receiver's own delays can shorten the span by a few milliseconds.
  return [{ work, ours: `${rate.toFixed(2)}/s`, target: "9.5 to 10", met: rate >= 9.5 && rate < 10.02 }];
}
