// Sends readings numbered from the second argument until it is killed, and prints each one that is safe.
import { writeSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { openDevice, openSpoolingDevice } from "waybill/device";

const { spooling, ...options } = JSON.parse(process.argv[2]);
const device = await (spooling ? openSpoolingDevice : openDevice)(options);
for (let n = Number(process.argv[3]); ; n++) {
  if (spooling) device.enqueue({ n });
  if (spooling || (await device.send({ n })).status === "committed") writeSync(1, `${n}\n`);
  await (spooling && device.pending > 40 ? device.flush() : setImmediate());
}
