// Iceberg's files have no checksums, so Serac puts a seal in those that it writes: where other engines neither look nor
// copy from, so that a file which one of them rewrites has none, and never a stale one. Each format has its own place.
import { checksum } from "../base/bytes.js";
import { corrupt } from "../base/errors.js";
import { idsIn } from "../base/ids.js";

export interface Seal {
  /** CRC-32 of the content. */
  readonly content: number;
  /** CRC-32 of the last part of the file's path, or 0. A table may move, but its files keep their names. */
  readonly name: number;
}

/** 0 for a name that Serac cannot have made: a user's copy of a file is sound under any such name. */
export function nameSumOf(path: string | undefined): number {
  const name = path?.slice(path.lastIndexOf("/") + 1) ?? "";
  return idsIn(name).length > 0 ? checksum(Buffer.from(name)) : 0;
}

export function checkSeal(path: string, seal: Seal, content: number): void {
  if (seal.content !== content) throw corrupt(path, "fails its checksum");
  checkSealedName(path, seal.name);
}

export function checkSealedName(path: string, sealed: number): void {
  const found = nameSumOf(path);
  if (sealed !== 0 && found !== 0 && found !== sealed)
    throw corrupt(path, "holds a file that was written under another name");
}
