import { dlopen, read } from "bun:ffi";

/** Linux's numbers, which are the same on x64 and arm64. */
export const LINUX = {
  AF_INET: 2,
  EAGAIN: 11,
  F_DUPFD_CLOEXEC: 1030,
  MSG_DONTWAIT: 0x40,
  POLLIN: 1,
  SHUT_RD: 0,
  IPPROTO_IP: 0,
  IP_PKTINFO: 8,
  IP_RECVERR: 11,
  IPPROTO_IPV6: 41,
  IPV6_RECVERR: 25,
  IPV6_RECVPKTINFO: 49,
  IPV6_PKTINFO: 50,
} as const;

const FUNCTIONS = {
  __errno_location: { args: [], returns: "ptr" },
  close: { args: ["int"], returns: "int" },
  fcntl: { args: ["int", "int", "int"], returns: "int" },
  poll: { args: ["ptr", "u64", "int"], returns: "int" },
  recvmmsg: { args: ["int", "ptr", "u32", "int", "ptr"], returns: "int" },
  sendmmsg: { args: ["int", "ptr", "u32", "int"], returns: "int" },
  setsockopt: { args: ["int", "int", "int", "ptr", "u32"], returns: "int" },
  shutdown: { args: ["int", "int"], returns: "int" },
} as const;

export type Libc = ReturnType<typeof dlopen<typeof FUNCTIONS>>["symbols"] & { errno(): number };

export function openLibc(): Libc {
  const { symbols } = dlopen("libc.so.6", FUNCTIONS);
  const errnoAt = symbols.__errno_location();
  return { ...symbols, errno: () => (errnoAt ? read.i32(errnoAt) : 0) };
}
