import { join } from "node:path";
import { type Environment, readSettings, type Settings } from "../../platform/settings.ts";

export const LOOPBACK = "127.0.0.1";

/** The port if it can be bound, or else 0, which lets the system choose. */
async function freeOrAny(port: number, bind: () => unknown): Promise<number> {
  try {
    await bind();
    return port;
  } catch {
    return 0;
  }
}

/** Only these few variables are read, so a shell that is set up for a real installation can't lead the demo into it. */
export async function demoSettings(env: Environment): Promise<Settings> {
  const settings = readSettings({
    WAYBILL_DATA_DIR: env.WAYBILL_DATA_DIR,
    XDG_DATA_HOME: env.XDG_DATA_HOME,
    PORT: env.PORT,
    WAYBILL_UDP_PORT: env.WAYBILL_UDP_PORT,
    WAYBILL_OPERATOR_TOKEN: env.WAYBILL_OPERATOR_TOKEN,
    WAYBILL_LOG_LEVEL: env.WAYBILL_LOG_LEVEL || "warn",
    WAYBILL_HTTP_HOST: LOOPBACK,
    WAYBILL_UDP_HOST: LOOPBACK,
    WAYBILL_ALLOW_NETWORKS: "127.0.0.0/8",
  });
  const { httpPort, udpPort } = settings;
  const bindTcp = (): void => Bun.listen({ hostname: LOOPBACK, port: httpPort, socket: { data() {} } }).stop(true);
  const bindUdp = async (): Promise<void> => (await Bun.udpSocket({ hostname: LOOPBACK, port: udpPort })).close();
  return {
    ...settings,
    dataDir: join(settings.dataDir, "demo"),
    httpPort: env.PORT ? httpPort : await freeOrAny(httpPort, bindTcp),
    udpPort: env.WAYBILL_UDP_PORT ? udpPort : await freeOrAny(udpPort, bindUdp),
  };
}
