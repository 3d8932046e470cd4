export type Datagram = {
  bytes: Buffer;
  /** The sender's port and address. */
  readonly port: number;
  readonly address: string;
  receivedMs: number;
};

/** `to` is the datagram that is being answered, as its socket handed it over. */
export type Reply = { bytes: Uint8Array; to: Datagram };

export type GatewaySocket = { port: number; send(replies: Reply[]): void; close(): Promise<void> };

export const REPLIES_A_CALL = 64;
/** While the system's send buffer is full, replies beyond this many are dropped. Their devices send again. */
export const MAX_UNSENT_REPLIES = 50_000;
