import { checksum } from "../base/bytes.js";

/** What an object's checksums begin from, so that sound bytes in another object's place fail them. */
export function keySeed(key: string): number {
  return checksum(Buffer.from(key));
}
