import { createCipheriv } from "node:crypto";

/** Bytes that never repeat, so a read from the wrong place cannot pass. */
export function noise(length: number, seed = 0): Uint8Array {
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16));
  return new Uint8Array(cipher.update(Buffer.alloc(length)));
}
