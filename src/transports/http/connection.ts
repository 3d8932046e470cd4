import type { Socket } from "node:net";
import type { Dispatcher } from "undici";
import Client from "undici/lib/dispatcher/client.js";
import { errorCode } from "../../platform/errors.ts";
import { answered, type SendResult, unanswered } from "../../queue/send-result.ts";
import { type Endpoint, openSocket } from "../socket.ts";

/** An endpoint as HTTP sees it. Requests with the same `key` may share connections. */
export type Route = Endpoint & { key: string; origin: string };

export type Post = { path: string; headers: Record<string, string>; body: Uint8Array };

/** `unreachable` means that no connection was made, so the request may safely go to another address. */
export type Ending = SendResult | "unreachable";

/** A short response body is read to its end, which lets the connection be used again. Any other is cut off. */
const DRAIN_BYTES = 65_536;
const DRAIN_MS = 250;
const MAX_HEADER_BYTES = 65_536;
/** A receiver that hangs up later than this has had time to work on the request, so the connection was not stale. */
const STALE_WITHIN_MS = 2000;
const NEVER_CONNECTED = /^(ECONNREFUSED|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL|EAFNOSUPPORT|FailedToOpenSocket)$/;
const TLS_FAILURE = /CERT|TLS|SSL|CRL|EPROTO|UNABLE_TO_|_CA$|INVALID_PURPOSE|PATH_LENGTH|_VIOLATION|KEY_TOO_SMALL/;
const FINAL_STATUS_LINE = /^HTTP\/1\.[01] ([2-9]\d\d)\s/;
const RETRY_AFTER_LINE = /^retry-after:(.*)$/im;
const CONTINUE_LINE = /^HTTP\/1\.[01] 100/gm;
const STATUS_AT = "HTTP/1.1 ".length;
const HEAD_BYTES = 1024;

function retryAfterIn(headers: Buffer[]): string | null {
  const at = headers.findIndex((name, index) => index % 2 === 0 && name.toString().toLowerCase() === "retry-after");
  return at < 0 ? null : (headers[at + 1]?.toString().trim() ?? null);
}

/**
 * One kept connection, which carries one request at a time. It is its own undici handler, with the callbacks that take
 * raw headers, so that a request allocates no handler and parses no header that it doesn't need.
 */
export class Connection implements Dispatcher.DispatchHandler {
  readonly route: Route;
  /** When the last request ended, by `performance.now()`. */
  idleSinceMs = 0;
  readonly #client: Client;
  readonly #onClosed: (connection: Connection) => void;
  #socket: Socket | undefined;
  #connected = false;
  #reused = false;
  #closed = false;

  // The state of the request in progress.
  #end: ((ending: Ending) => void) | null = null;
  #timer: Timer | undefined;
  #startedMs = 0;
  #sentMs = 0;
  /** The first bytes of the response. */
  #head = "";
  #result: SendResult | null = null;
  #bodyBytes = 0;

  constructor(route: Route, idleMs: number, onClosed: (connection: Connection) => void) {
    this.route = route;
    this.#onClosed = onClosed;
    // The origin gives the Host header only: the socket goes to the route's address.
    this.#client = new Client(route.origin, {
      connect: (_, callback) => this.#connect(callback),
      keepAliveTimeout: idleMs,
      keepAliveMaxTimeout: idleMs,
      headersTimeout: 0,
      bodyTimeout: 0,
      maxHeaderSize: MAX_HEADER_BYTES,
    });
    this.#client.on("disconnect", () => {
      if (!this.#end) this.close();
    });
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** The attempt began at `startedMs`, by `performance.now()`, and its timeout counts from then. Never rejects. */
  post({ path, headers, body }: Post, startedMs: number, timeoutMs: number): Promise<Ending> {
    return new Promise((resolve) => {
      this.#end = resolve;
      this.#startedMs = startedMs;
      this.#sentMs = performance.now();
      this.#head = "";
      this.#result = null;
      this.#bodyBytes = 0;
      this.#timer = setTimeout(this.#giveUp, Math.ceil(startedMs + timeoutMs - this.#sentMs));
      this.#client.dispatch({ method: "POST", path, headers, body, blocking: false }, this);
    });
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    void this.#client.destroy();
    this.#socket?.destroy();
    this.#onClosed(this);
  }

  /** undici calls this again if it finds the socket closed before it has written the request. */
  #connect(callback: (...outcome: [null, Socket] | [Error, null]) => void): void {
    this.#connected = false;
    this.#reused = false;
    const socket = openSocket(this.route, (error) => {
      this.#connected = !error;
      if (error) callback(error, null);
      else callback(null, socket);
    });
    const read = socket.read.bind(socket);
    socket.read = (size?: number): Buffer | null => {
      const chunk: Buffer | null = read(size);
      if (chunk && this.#head.length < HEAD_BYTES) this.#noteHead(chunk);
      return chunk;
    };
    this.#socket = socket;
  }

  /** undici breaks off at a `100 Continue` that it did not ask for, which some servers send, but skips a 102. */
  #noteHead(chunk: Buffer): void {
    const before = this.#head.length;
    this.#head += chunk.toString("latin1", 0, HEAD_BYTES - before);
    if (this.#head[STATUS_AT] !== "1") return;
    for (const line of this.#head.matchAll(CONTINUE_LINE)) {
      const lastDigitAt = line.index + STATUS_AT + 2 - before;
      if (lastDigitAt >= 0) chunk.write("2", lastDigitAt);
    }
  }

  #elapsedMs(): number {
    return Math.round(performance.now() - this.#startedMs);
  }

  #finish(ending: Ending): void {
    clearTimeout(this.#timer);
    this.#end?.(ending);
    this.#end = null;
  }

  readonly #giveUp = (): void => {
    this.#finish(this.#result ?? unanswered("timeout", this.#elapsedMs()));
    this.close();
  };

  #failure(error: Error): Ending {
    const elapsedMs = this.#elapsedMs();
    // The status alone decides, even if the headers after it are too long or malformed.
    const status = FINAL_STATUS_LINE.exec(this.#head)?.[1];
    if (status && /^(HTTPParser|HeadersOverflow|ResponseContentLengthMismatch)Error$/.test(error.name))
      return answered(Number(status), RETRY_AFTER_LINE.exec(this.#head)?.[1]?.trim() ?? null, elapsedMs);
    if (this.#reused && this.#head === "" && performance.now() - this.#sentMs < STALE_WITHIN_MS)
      return { ...unanswered("network", elapsedMs), stale_connection: true };
    const code = errorCode(error) ?? "";
    if (!this.#connected && NEVER_CONNECTED.test(code)) return "unreachable";
    return unanswered(TLS_FAILURE.test(code) ? "tls" : "network", elapsedMs);
  }

  /** undici requires this callback. */
  onConnect(): void {}

  onHeaders(status: number, headers: Buffer[]): boolean {
    if (status < 200) return true;
    this.#result = answered(status, status < 300 ? null : retryAfterIn(headers), this.#elapsedMs());
    // A body usually comes in the same packet, and then needs no timer.
    queueMicrotask(this.#limitDrain);
    return true;
  }

  readonly #limitDrain = (): void => {
    if (!this.#end || !this.#result) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#giveUp, DRAIN_MS);
  };

  onData(chunk: Buffer): boolean {
    this.#bodyBytes += chunk.length;
    if (this.#bodyBytes > DRAIN_BYTES) throw new Error("The response body is too long to be worth reading.");
    return true;
  }

  onComplete(): void {
    this.#reused = true;
    this.idleSinceMs = performance.now();
    this.#finish(this.#result as SendResult);
  }

  onError(error: Error): void {
    this.#finish(this.#result ?? this.#failure(error));
    this.close();
  }
}
