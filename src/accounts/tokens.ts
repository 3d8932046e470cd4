import { hash, randomBytes } from "node:crypto";

/** 256 random bits, so a fast hash is enough to keep a copy of the database from giving them away. */
export function newToken(): string {
  return randomBytes(32).toString("hex");
}

export function hashToken(token: string): Buffer {
  return hash("sha256", token, "buffer");
}
