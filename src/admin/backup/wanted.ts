// How each kind of immutable object is read, so that damage shows before its copy counts.
import { checksum } from "../../base/bytes.js";
import { checkFormatVersion, corrupt, unless } from "../../base/errors.js";
import { idsIn } from "../../base/ids.js";
import { GRAPH_FORMAT_VERSION, NODE_BYTES } from "../../diskann/graph-format.js";
import { BLOCK_BYTES, decodeBlocks, storedRangeOf } from "../../objects/body-format.js";
import type { Body } from "../../objects/records.js";
import { type RunRef, Runs } from "../../storage/ledger/run.js";
import type { ByteRange, Store } from "../../storage/store.js";
import { decodeAvroFile } from "../../tables/avro/container.js";
import { checkParquetFile } from "../../tables/scan/parquet/check-file.js";
import { decodeTableMetadata } from "../../tables/table-metadata.js";
import type { FileRef, SegmentRef } from "../../vectors/root.js";
import type { Wanted } from "./copier.js";
import { readWhole } from "./manifest.js";
import { PIECE_BYTES, piecesOf, readRange } from "./pieces.js";

const BLOCKS_PER_PIECE = PIECE_BYTES / BLOCK_BYTES;

/** Only its size, if that is known, is checked. */
export function plainFile(key: string, size?: number): Wanted {
  return {
    key,
    size,
    async *read(source) {
      let found = 0;
      for await (const piece of piecesOf(source, key)) {
        found += piece.length;
        yield piece;
      }
      if (found !== (size ?? found)) throw corrupt(key, `has ${found} bytes, not ${size}`);
    },
  };
}

function checkedFile({ key, size, checksum: expected }: Pick<FileRef, "key" | "size" | "checksum">): Wanted {
  return {
    key,
    size,
    isLeaf: true,
    async *read(source) {
      let sum = 0;
      for await (const piece of plainFile(key, size).read(source)) {
        sum = checksum(piece, sum);
        yield piece;
      }
      if (sum !== expected) throw corrupt(key, "fails its checksum");
    },
  };
}

export function filesOfSegment(segment: SegmentRef): Wanted[] {
  const { files, deleteSummary = [], graph, rowCount } = segment;
  if (graph) checkFormatVersion(graph.key, graph.formatVersion, GRAPH_FORMAT_VERSION);
  const sizedGraph = graph ? { ...graph, size: rowCount * NODE_BYTES } : [];
  return [sizedGraph, deleteSummary, files.flatMap(({ deletes = [] }) => deletes), files, segment]
    .flat()
    .map(checkedFile);
}

export function bodyFile(key: string, body: Body): Wanted {
  const count = Math.ceil(body.size / BLOCK_BYTES);
  return {
    key,
    isLeaf: true,
    async *read(source) {
      for (let first = 0; first === 0 || first < count; first += BLOCKS_PER_PIECE) {
        const blocks = { first, end: Math.min(count, first + BLOCKS_PER_PIECE) };
        const piece = await readRange(source, key, storedRangeOf(body, blocks));
        decodeBlocks(key, body, blocks, piece);
        yield piece;
      }
    },
  };
}

export function runFile(run: RunRef): Wanted {
  return { ...plainFile(run.key, run.size), inspect: (copy) => new Runs(copy).check(run) };
}

/** A file of a catalog's table. Only those that Serac wrote have checksums, and their names hold version 7 UUIDs. */
export function tableFile(key: string): Wanted {
  const check = async (copy: Store): Promise<unknown> => {
    if (key.endsWith(".metadata.json")) return decodeTableMetadata(key, await readWhole(copy, key));
    if (key.endsWith(".avro")) return decodeAvroFile(key, await readWhole(copy, key));
    const read = (range: ByteRange): Promise<Uint8Array> => readRange(copy, key, range);
    return key.endsWith(".parquet") && checkParquetFile({ path: key, sizeBytes: (await copy.head(key))!.size, read });
  };
  const mayBeOwn = idsIn(key.slice(key.lastIndexOf("/"))).length > 0;
  return { ...plainFile(key), inspect: mayBeOwn ? (copy) => check(copy).catch(unless("unsupported")) : undefined };
}
