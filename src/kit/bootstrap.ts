import { DeviceError } from "./device-error.ts";

const TIMEOUT_MS = 15_000;

/** Asks the server for leave to start a counter at 0. It gives that once for each credential. */
export async function bootstrap(url: string, wireId: number, token: string): Promise<void> {
  const endpoint = `${url.replace(/\/+$/, "")}/api/secure-v2/bootstrap`;
  const failure = (problem: string, cause?: unknown): DeviceError =>
    new DeviceError("bootstrap_failed", `Could not start the counter: ${new URL(url).origin} ${problem}.`, { cause });

  const response = await fetch(endpoint, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ wireDeviceId: wireId, bootstrapToken: token }),
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((cause: unknown) => {
    throw failure("did not answer", cause);
  });
  const answer: unknown = await response.json().catch(() => undefined);

  if (response.status === 409) {
    throw new DeviceError(
      "bootstrap_refused",
      "The server refused the bootstrap token: it is wrong, revoked or already used. " +
        "Use the state folder that holds this credential's counter, or rotate the credential.",
    );
  }
  if (response.status !== 200) throw failure(`answered ${response.status}`);
  if (JSON.stringify(answer) !== '{"nextSequence":0}') throw failure("did not answer as a Waybill server does");
}
