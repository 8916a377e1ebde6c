// The seal of a metadata file is a last line of white space, which JSON allows and no parser keeps:
//
//     the JSON | "\n" | 64 bits, a space for 0 and a tab for 1: the CRC-32 of the JSON, then that of the name | "\n"
import { asBuffer, checksum } from "../base/bytes.js";
import { checkSeal, nameSumOf } from "./seal.js";

const SEAL = /^\n([ \t]{32})([ \t]{32})\n$/;
const SEAL_BYTES = 66;

const spell = (sum: number): string => sum.toString(2).padStart(32, "0").replaceAll("0", " ").replaceAll("1", "\t");
const unspell = (bits: string): number => Number.parseInt(bits.replaceAll(" ", "0").replaceAll("\t", "1"), 2);

export function sealMetadata(json: Uint8Array, path: string | undefined): Uint8Array {
  return Buffer.concat([json, Buffer.from(`\n${spell(checksum(json))}${spell(nameSumOf(path))}\n`)]);
}

/** A file without a seal passes. */
export function checkMetadataSeal(path: string, bytes: Uint8Array): void {
  const [, content, name] = SEAL.exec(asBuffer(bytes.subarray(-SEAL_BYTES)).toString("latin1")) ?? [];
  if (content && name)
    checkSeal(path, { content: unspell(content), name: unspell(name) }, checksum(bytes.subarray(0, -SEAL_BYTES)));
}
