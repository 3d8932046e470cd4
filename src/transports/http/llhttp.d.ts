// The runtime's HTTP parser, as `node:http` uses it. It has no published types.
declare module "node:_http_common" {
  export type HeadersComplete = [
    major: number,
    minor: number,
    /** Alternating names and values. Undefined if they came through `kOnHeaders`. */
    headers: string[] | undefined,
    method: unknown,
    url: unknown,
    status: number,
    reason: string,
    upgrade: boolean,
    keepAlive: boolean,
  ];

  export class HTTPParser {
    static readonly RESPONSE: number;
    /** The keys under which a parser looks for its callbacks. */
    static readonly kOnMessageBegin: number;
    static readonly kOnHeaders: number;
    static readonly kOnHeadersComplete: number;
    static readonly kOnBody: number;
    static readonly kOnMessageComplete: number;
    initialize(type: number, resource: object, maxHeaderBytes: number): void;
    execute(chunk: Buffer): number | Error;
    close(): void;
  }
}
