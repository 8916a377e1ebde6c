import { Pacer } from "../../../base/pacer.js";
import { checkChunk } from "../../parquet/seal.js";
import { checkSealedName } from "../../seal.js";
import { decoding } from "./failures.js";
import type { ColumnNode } from "./file-metadata.js";
import { pagesOf } from "./pages.js";
import { checkedMetadataOf } from "./read-rows.js";
import { type ParquetSource, RangeReader } from "./source.js";

/**
 * Reads a whole file, a row group at a time, and throws if it is damaged. Returns whether it has a seal. In one that has
 * none, damage shows only where a page has a CRC or cannot be decompressed.
 */
export async function checkParquetFile(source: ParquetSource, recordCount?: number): Promise<boolean> {
  const { path } = source;
  const file = await RangeReader.open(source);
  const { root, rowGroups, sealedName } = await checkedMetadataOf(file, recordCount);
  checkSealedName(path, sealedName ?? 0);
  const leaves = leavesOf(root);
  const pacer = new Pacer();
  for (const { chunks, rowCount } of rowGroups) {
    if (rowCount === 0) continue;
    const stored = await file.readAll(chunks.map(({ range }) => range));
    for (const [i, chunk] of chunks.entries()) {
      const [node, bytes] = [leaves[i]!, stored.get(chunk.range)!];
      checkChunk(path, chunk, bytes);
      if (sealedName !== undefined) continue;
      const pages = pagesOf({ path, node, leaf: node.leaf!, convert: undefined }, chunk, bytes);
      for (let page; (page = decoding(path, "page", () => pages.next().value));)
        if (pacer.spend(page.definitions.length / 16)) await pacer.rest();
    }
  }
  return sealedName !== undefined;
}

export function sourceOfBytes(path: string, bytes: Uint8Array): ParquetSource {
  return { path, sizeBytes: bytes.length, read: async ({ offset, length }) => bytes.subarray(offset, offset + length) };
}

function leavesOf(node: ColumnNode): ColumnNode[] {
  return node.leaf ? [node] : node.children.flatMap(leavesOf);
}
