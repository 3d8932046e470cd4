// The driver tells neither which backend serves a connection (behind a pooler, its key is the pooler's) nor when it
// last heard from it, and has no hook for a new session's settings. So the function that opens one is wrapped, which
// its package does not export.
// tests/operations/connections.test.ts fails if a new version of the driver changes that function.

type DriverSocket = {
  ondata(bytes: Buffer): void;
  onclose(error?: Error): void;
  write(bytes: Buffer): boolean;
  destroy(error?: Error): void;
  readonly closed: boolean;
};
type Opened = { socket: DriverSocket };
export type Open = (options: { connect_timeout: number }, ...rest: unknown[]) => Promise<Opened>;

const internal = (file: string): string => new URL(file, import.meta.resolve("postgres")).href;
const { open }: { open: Open } = await import(internal("startup.js"));

/** One open connection, as the silence watch sees it. */
export type Link = {
  /** `BACKEND` of its session. */
  backend: string;
  /** Checks of the watch since the server last sent anything, and how many of them found an answer outstanding. */
  quietChecks: number;
  waitingChecks: number;
  unansweredBytes: number;
  /** What the last bytes from the server left it in. `busy` is the middle of an answer. */
  state: "idle" | "in transaction" | "busy";
  isClosed(): boolean;
  destroy(): void;
};

/** Names a row of `pg_stat_activity`. A process ID alone may be used again, as after a failover. */
export const BACKEND = "pid || '@' || extract(epoch from backend_start)";

// A server may print values otherwise, and poolers refuse or ignore these as options. Supabase, for one, rounds doubles
// to 15 digits, and a position can have 16.
const EXACT_OUTPUT = "set extra_float_digits = 1; set datestyle = iso; set bytea_output = hex";

const [QUERY, READY_FOR_QUERY, IDLE] = Buffer.from("QZI");
const READY_BYTES = 6;

function stateAfter(bytes: Buffer): Link["state"] {
  const at = bytes.length - READY_BYTES;
  if (at < 0 || bytes[at] !== READY_FOR_QUERY || bytes.readInt32BE(at + 1) !== READY_BYTES - 1) return "busy";
  return bytes[bytes.length - 1] === IDLE ? "idle" : "in transaction";
}

function queryMessage(statement: string): Buffer {
  const message = Buffer.from(`.....${statement}\0`);
  message.writeUInt8(QUERY as number);
  message.writeInt32BE(message.length - 1, 1);
  return message;
}

function failure(code: string): Error {
  return Object.assign(new Error(`The database connection failed (${code}).`), { code });
}

/** Gives `BACKEND`, before the driver takes the socket over. A pooler holds the answer back until it has a backend. */
function beginSession(socket: DriverSocket, timeoutSeconds: number): Promise<string> {
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const timer = setTimeout(() => reject(failure("CONNECT_TIMEOUT")), timeoutSeconds * 1000);
  let answer = Buffer.alloc(0);
  // A pooler that can't reach its server says why, and closes.
  const refusal = (): Error => {
    const [, code, message] = /\0C(\w{5})\0M([^\0]*)/.exec(answer.toString()) ?? [];
    return code ? Object.assign(new Error(message), { code }) : failure("CONNECTION_CLOSED");
  };
  socket.onclose = () => reject(refusal());
  socket.ondata = (bytes) => {
    answer = Buffer.concat([answer, bytes]);
    if (stateAfter(answer) === "busy") return;
    const backend = /<(\d+@[\d.]+)>/.exec(answer.toString())?.[1];
    if (backend) resolve(backend);
    else reject(refusal());
  };
  const ownBackend = `select '<' || ${BACKEND} || '>' from pg_stat_get_activity(pg_backend_pid())`;
  socket.write(queryMessage(`${EXACT_OUTPUT}; ${ownBackend}`));
  return promise.finally(() => clearTimeout(timer));
}

function observe(socket: DriverSocket, backend: string): Link {
  const link: Link = {
    backend,
    quietChecks: 0,
    waitingChecks: 0,
    unansweredBytes: 0,
    state: "idle",
    isClosed: () => socket.closed,
    destroy: () => socket.destroy(failure("CONNECTION_SILENT")),
  };
  const { write } = socket;
  socket.write = (bytes) => {
    link.unansweredBytes += bytes.length;
    return write(bytes);
  };
  let deliver: DriverSocket["ondata"] = () => {};
  const receive = (bytes: Buffer): void => {
    link.quietChecks = link.waitingChecks = link.unansweredBytes = 0;
    link.state = stateAfter(bytes);
    deliver(bytes);
  };
  Object.defineProperty(socket, "ondata", {
    get: () => receive,
    set(handler: DriverSocket["ondata"]): void {
      deliver = handler;
    },
  });
  return link;
}

/** The driver's option `open`. */
export async function openSession(...args: Parameters<Open>): Promise<Opened & { session: string }> {
  const opened = await open(...args);
  const session = await beginSession(opened.socket, args[0].connect_timeout).catch((error: unknown) => {
    opened.socket.destroy();
    throw error;
  });
  return Object.assign(opened, { session });
}

/** The same, for a pool that keeps its connections in `links`. */
export function openingInto(links: Set<Link>): Open {
  return async (...args) => {
    const opened = await openSession(...args);
    for (const link of links) if (link.isClosed()) links.delete(link);
    links.add(observe(opened.socket, opened.session));
    return opened;
  };
}
