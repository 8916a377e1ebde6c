import { checkFormatVersion, hasCode } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import { GRAPH_FORMAT_VERSION, NODE_BYTES } from "../../diskann/graph-format.js";
import type { ArenaPool } from "../../kernels/arena-pool.js";
import type { Block } from "../../kernels/arena.js";
import { type Codes, codesAt } from "../../pq/codes.js";
import type { ScanTuning } from "../../pq/tuning.js";
import type { ObjectCache } from "../../storage/range-reader.js";
import type { Column } from "../columns.js";
import { type GraphRef, placeFiles, type SegmentRef } from "../root.js";
import { readChecked } from "./checked-reads.js";
import { type DataFile, readFields } from "./data-file.js";
import { readDeletedRows } from "./deleted-rows.js";
import { KeyTable } from "./key-table.js";
import { LiveRows } from "./live-rows.js";
import { type Postings, PostingsBuilder } from "./postings.js";
import {
  checkSegmentVersion,
  decodeResidentPart,
  isSoundResidentPart,
  PREAMBLE_BYTES,
  type ResidentParts,
} from "./segment-format.js";
import { StoredGraph } from "./stored-graph.js";
import { StoredMetadata } from "./stored-metadata.js";
import { StoredVectors } from "./stored-vectors.js";

/** A segment's RAM tier, and the ways to the rest of it. */
export class Segment {
  readonly id: string;
  readonly rowCount: number;
  readonly codes: Codes;
  readonly tuning: ScanTuning;
  readonly keys: KeyTable;
  readonly live: LiveRows;
  readonly vectors: StoredVectors;
  readonly metadata: StoredMetadata;
  /** The fields that filters have needed. */
  readonly postings = new Map<string, Postings>();
  graph: StoredGraph | undefined;
  memoryBytes: number;

  private readonly files: readonly DataFile[];
  private readonly loadingFields = new Map<string, Promise<void>>();
  private readonly block: Block;
  private readonly cache: ObjectCache;
  private readonly arenas: ArenaPool;

  /** `watermark` is that of the root from which `ref` comes. One round trip. */
  static async load(cache: ObjectCache, arenas: ArenaPool, ref: SegmentRef, watermark: number): Promise<Segment> {
    const [parts, deleted] = await Promise.all([readResidentPart(cache, ref), readDeletedRows(cache, ref)]);
    return new Segment(cache, arenas, ref, parts, new LiveRows(ref.rowCount, deleted, watermark));
  }

  private constructor(cache: ObjectCache, arenas: ArenaPool, ref: SegmentRef, parts: ResidentParts, live: LiveRows) {
    const { header } = parts;
    this.id = ref.id;
    this.rowCount = ref.rowCount;
    this.cache = cache;
    this.arenas = arenas;
    this.block = arenas.allocate(parts.codes.length);
    const { arena, address } = this.block;
    arena.u8.set(parts.codes, address);
    this.codes = codesAt(arena, address, header.shape);
    this.tuning = header.tuning;
    this.keys = new KeyTable(parts.keys);
    this.live = live;

    this.files = placeFiles(ref).map(({ file, firstRow }, i) => ({
      firstRow,
      layout: header.files[i]!,
      reader: cache.reader(file.key, file.size),
    }));
    this.vectors = new StoredVectors(this.files, parts.vectorChecksums, header.shape.dimension, arena);
    this.metadata = new StoredMetadata(cache.reader(ref.key, ref.size), ref.residentBytes, parts.metadataEnds);
    this.memoryBytes = ref.residentBytes + live.bitmap.byteLength;
  }

  /** A graph joins its segment later, and may be replaced if it is damaged. */
  useGraph(ref: GraphRef | undefined): void {
    if (ref?.key === this.graph?.reader.key) return;
    if (ref) checkFormatVersion(ref.key, ref.formatVersion, GRAPH_FORMAT_VERSION);
    const size = this.rowCount * NODE_BYTES;
    this.graph = ref && new StoredGraph(this.cache.reader(ref.key, size), size, ref.tuning, this.block.arena);
  }

  /** Catches up with deletes whose log entries have left the memtable. */
  async loadDeletes(ref: SegmentRef, watermark: number): Promise<void> {
    this.live.applyDeletes(await readDeletedRows(this.cache, ref), watermark);
  }

  /** Reads from the data files into `postings` those of some fields that are not there yet, in one pass. */
  async loadFields(fields: readonly string[], columns: readonly Column[]): Promise<void> {
    const missing = fields.filter((field) => !this.postings.has(field) && !this.loadingFields.has(field));
    if (missing.length > 0) {
      const loading = this.buildPostings(missing, columns).finally(() =>
        missing.forEach((field) => this.loadingFields.delete(field)),
      );
      for (const field of missing) this.loadingFields.set(field, loading);
    }
    await Promise.all(fields.flatMap((field) => this.loadingFields.get(field) ?? []));
  }

  dispose(): void {
    this.arenas.free(this.block);
  }

  private async buildPostings(fields: readonly string[], columns: readonly Column[]): Promise<void> {
    const builders = new Map(fields.map((field) => [field, new PostingsBuilder(this.rowCount)]));
    const pacer = new Pacer();
    await Promise.all(this.files.map((file) => readFields(file, builders, columns, pacer)));
    for (const [field, builder] of builders) {
      const postings = await builder.build(pacer);
      this.postings.set(field, postings);
      this.memoryBytes += postings.memoryBytes;
    }
  }
}

async function readResidentPart(cache: ObjectCache, ref: SegmentRef): Promise<ResidentParts> {
  const reader = cache.reader(ref.key, ref.size);
  try {
    const [stored] = await readChecked(reader, [{ offset: 0, length: ref.residentBytes }], isSoundResidentPart);
    return decodeResidentPart(stored!);
  } catch (error) {
    if (hasCode(error, "corrupt"))
      checkSegmentVersion(ref.key, (await reader.read([{ offset: 0, length: PREAMBLE_BYTES }]))[0]!);
    throw error;
  }
}
