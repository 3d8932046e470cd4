import { errorCode, StartupError } from "../platform/errors.ts";
import type { Settings } from "../platform/settings.ts";

/** The parts of `DATABASE_URL` that are no secret, as they read in a sentence. */
type Named = { address: string; user: string; name: string };

const CAUSES: Record<string, (url: Named) => string> = {
  ECONNREFUSED: ({ address }) => `Nothing listens at the database's address, ${address}.`,
  ECONNRESET: ({ address }) => `The database at ${address} closed the connection.`,
  ENOTFOUND: ({ address }) => `The host name in the database's address, ${address}, does not resolve.`,
  CONNECT_TIMEOUT: ({ address }) => `The database at ${address} does not answer.`,
  SSL_NOT_SUPPORTED: () =>
    "The database offers no TLS, which a public address needs. To connect in clear text, set sslmode=disable in the URL.",
  "08P01": ({ user, name }) => `The pooler refused the password for user ${user}, or has no database named ${name}.`,
  "25006": () => "The database is read-only. Connect to the primary.",
  "28000": ({ user }) => `The database refused user ${user}, or a connection from here with this sslmode.`,
  "28P01": ({ user }) => `The database refused the password for user ${user}.`,
  "3D000": ({ name }) => `The server has no database named ${name}.`,
  "42501": ({ user }) => `The database user ${user} lacks a privilege, such as CREATE on its schema.`,
  "42P07": () => "The database holds another application's tables. Waybill needs a database of its own.",
  "53100": () => "The database's disk is full.",
  "53300": () => "The database has no free connections. Raise its max_connections, or run fewer processes.",
  "57P03": () => "The database is starting up or shutting down. Try again shortly.",
};

/** Says why the database could not be opened, without the error's own message, which may quote a secret. */
export function startupFault(error: unknown, { databaseUrl, dataDir }: Settings): StartupError {
  if (error instanceof StartupError) return error;
  const code = errorCode(error) ?? "no code";
  const url = URL.parse(databaseUrl ?? "");
  const named = {
    address: url?.host || dataDir,
    user: `"${url?.username ?? "waybill"}"`,
    name: `"${url?.pathname.slice(1) ?? "postgres"}"`,
  };
  const cause = CAUSES[code]?.(named) ?? "Waybill could not set up its database. PostgreSQL's log may say why.";
  return new StartupError(`${cause} (${databaseUrl ? "DATABASE_URL" : `Data folder ${dataDir}`}, ${code})`);
}
