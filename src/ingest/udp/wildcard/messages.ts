// The memory that recvmmsg(2) and sendmmsg(2) work on, laid out for 64-bit little-endian Linux.
import { ptr } from "bun:ffi";
import ipaddr from "ipaddr.js";
import type { Datagram } from "../datagram.ts";
import { LINUX } from "./libc.ts";

/** Offsets in a message's data: the peer's `sockaddr`, the control messages, then the payload. */
const PEER = 0;
const CONTROL = 32;
const PAYLOAD = 192;
/** More than the largest frame, so that a datagram which was cut short is still refused as too long. */
const DATA_BYTES = PAYLOAD + 2048;

/** Offsets in a `struct mmsghdr`, and in the `struct iovec` that it points to. */
const HEADER = { name: 0, nameLength: 8, iov: 16, iovLength: 24, control: 32, controlLength: 40, length: 56, size: 64 };
const IOVEC = { base: 0, length: 8, size: 16 };
/** Offsets in a `struct cmsghdr`. `pktinfoSize` fits the packet info of either family. */
const CMSG = { length: 0, level: 8, type: 12, data: 16, pktinfoSize: 40 };
const SOCKADDR_IN6_BYTES = 28;
const RETURN_PATH_BYTES = CONTROL + CMSG.pktinfoSize;

/** A datagram with its return path: the sender's `sockaddr`, then the control message that names the address it asked. */
export class AddressedDatagram implements Datagram {
  constructor(
    readonly bytes: Buffer,
    readonly returnPath: Buffer,
    readonly receivedMs: number,
  ) {}

  get port(): number {
    return this.returnPath.readUInt16BE(PEER + 2);
  }

  get address(): string {
    const isIpv4 = this.returnPath.readUInt16LE(PEER) === LINUX.AF_INET;
    const octets = isIpv4
      ? this.returnPath.subarray(PEER + 4, PEER + 8)
      : this.returnPath.subarray(PEER + 8, PEER + 24);
    return ipaddr.process(ipaddr.fromByteArray([...octets]).toString()).toString();
  }
}

/** An array of messages for one system call. It is used again for the next, so what is read from it is copied. */
export class Messages {
  readonly headers: Buffer;
  readonly #iovecs: Buffer;
  readonly #data: Buffer;

  constructor(readonly capacity: number) {
    // Views of an ArrayBuffer, whose memory never moves.
    this.headers = Buffer.from(new ArrayBuffer(capacity * HEADER.size));
    this.#iovecs = Buffer.from(new ArrayBuffer(capacity * IOVEC.size));
    this.#data = Buffer.from(new ArrayBuffer(capacity * DATA_BYTES));
    for (let index = 0; index < capacity; index++) {
      const header = index * HEADER.size;
      const data = ptr(this.#data, index * DATA_BYTES);
      this.headers.writeBigUInt64LE(BigInt(data + PEER), header + HEADER.name);
      this.headers.writeBigUInt64LE(BigInt(data + CONTROL), header + HEADER.control);
      this.headers.writeBigUInt64LE(BigInt(ptr(this.#iovecs, index * IOVEC.size)), header + HEADER.iov);
      this.headers.writeUInt32LE(1, header + HEADER.iovLength);
      this.#iovecs.writeBigUInt64LE(BigInt(data + PAYLOAD), index * IOVEC.size + IOVEC.base);
      this.#makeRoom(index);
    }
  }

  #setLengths(index: number, controlBytes: number, payloadBytes: number): void {
    this.headers.writeUInt32LE(SOCKADDR_IN6_BYTES, index * HEADER.size + HEADER.nameLength);
    this.headers.writeUInt32LE(controlBytes, index * HEADER.size + HEADER.controlLength);
    this.#iovecs.writeUInt32LE(payloadBytes, index * IOVEC.size + IOVEC.length);
  }

  #makeRoom(index: number): void {
    this.#setLengths(index, PAYLOAD - CONTROL, DATA_BYTES - PAYLOAD);
  }

  /** Copies a received message's packet info as a reply needs it: with no interface, so that routing chooses one. */
  #copyPacketInfo(index: number, returnPath: Buffer): void {
    const data = this.#data;
    let at = index * DATA_BYTES + CONTROL;
    const end = at + this.headers.readUInt32LE(index * HEADER.size + HEADER.controlLength);
    while (at + CMSG.data <= end) {
      const length = data.readUInt32LE(at + CMSG.length);
      const level = data.readInt32LE(at + CMSG.level);
      const type = data.readInt32LE(at + CMSG.type);
      const isIpv4 = level === LINUX.IPPROTO_IP && type === LINUX.IP_PKTINFO;
      if (isIpv4 || (level === LINUX.IPPROTO_IPV6 && type === LINUX.IPV6_PKTINFO)) {
        data.copy(returnPath, CONTROL, at, at + length);
        returnPath.writeUInt32LE(0, CONTROL + CMSG.data + (isIpv4 ? 0 : 16));
        return;
      }
      at += Math.ceil(length / 8) * 8;
    }
    returnPath.writeUInt32LE(0, CONTROL + CMSG.length);
  }

  /** Copies a received message out, and readies its place for the next. */
  take(index: number, receivedMs: number): AddressedDatagram {
    const data = index * DATA_BYTES;
    const length = this.headers.readUInt32LE(index * HEADER.size + HEADER.length);
    const returnPath = Buffer.allocUnsafe(RETURN_PATH_BYTES);
    const bytes = Buffer.allocUnsafe(length);
    this.#data.copy(returnPath, PEER, data + PEER, data + CONTROL);
    this.#data.copy(bytes, 0, data + PAYLOAD, data + PAYLOAD + length);
    this.#copyPacketInfo(index, returnPath);
    this.#makeRoom(index);
    return new AddressedDatagram(bytes, returnPath, receivedMs);
  }

  /** Writes a reply, to be sent from the address that was asked. */
  put(index: number, bytes: Uint8Array, { returnPath }: AddressedDatagram): void {
    this.#data.set(returnPath, index * DATA_BYTES);
    this.#data.set(bytes, index * DATA_BYTES + PAYLOAD);
    this.#setLengths(index, returnPath.readUInt32LE(CONTROL + CMSG.length), bytes.length);
  }

  /** Leaves the choice of a reply's source address to the system. */
  forgetSource(index: number): void {
    this.headers.writeUInt32LE(0, index * HEADER.size + HEADER.controlLength);
  }
}
