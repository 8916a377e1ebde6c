import { checkFormatVersion } from "../../base/errors.js";
import { GRAPH_FORMAT_VERSION, NODE_BYTES } from "../../diskann/graph-format.js";
import type { ArenaPool } from "../../kernels/arena-pool.js";
import type { Block } from "../../kernels/arena.js";
import { type Codes, codesAt, meanErrorOf } from "../../pq/codes.js";
import type { ScanTuning } from "../../pq/tuning.js";
import type { ObjectCache } from "../../storage/range-reader.js";
import { TextIndex } from "../../text/text-index.js";
import { type GraphRef, placeFiles, type SegmentRef, type TextField } from "../root.js";
import { analyseRows, checkNotLater, findTextRef, TextIndexes } from "../text-postings.js";
import { readCheckedRanges } from "./checked-reads.js";
import { type RowGroup, rowGroupsOf } from "./data-file.js";
import { readDeletedPlaces } from "./deleted-rows.js";
import { KeyTable } from "./key-table.js";
import { LiveRows } from "./live-rows.js";
import { Places } from "./places.js";
import { readResidentPart, type ResidentPart } from "./resident-part.js";
import type { CheckedRange } from "./segment-format.js";
import { StoredFields } from "./stored-fields.js";
import { StoredGraph } from "./stored-graph.js";
import { StoredMetadata } from "./stored-metadata.js";
import { StoredVectors } from "./stored-vectors.js";

/** The table's position deletes, and the watermark of the root that named them. */
interface Deletes {
  readonly places: readonly number[];
  readonly watermark: number;
}

/** A segment's RAM tier, and the ways to the rest of it. */
export class Segment {
  readonly id: string;
  readonly rowCount: number;
  readonly codes: Codes;
  readonly tuning: ScanTuning;
  readonly meanError: number;
  readonly keys: KeyTable;
  readonly places: Places;
  readonly live: LiveRows;
  readonly rowGroups: readonly RowGroup[];
  readonly vectors: StoredVectors;
  readonly metadata: StoredMetadata;
  readonly fields: StoredFields;
  graph: StoredGraph | undefined;

  private readonly ref: SegmentRef;
  private readonly texts = new TextIndexes();
  private readonly block: Block;
  private readonly cache: ObjectCache;
  private readonly arenas: ArenaPool;

  /** `watermark` is that of the root from which `ref` comes. One round trip, unless it is very large. */
  static async load(cache: ObjectCache, arenas: ArenaPool, ref: SegmentRef, watermark: number): Promise<Segment> {
    const reading = readResidentPart(cache.reader(ref.key, ref.size), ref, arenas);
    try {
      const [part, places] = await Promise.all([reading, readDeletedPlaces(cache, ref)]);
      return new Segment(cache, arenas, ref, part, { places, watermark });
    } catch (error) {
      arenas.free((await reading).codes);
      throw error;
    }
  }

  private constructor(cache: ObjectCache, arenas: ArenaPool, ref: SegmentRef, part: ResidentPart, deletes: Deletes) {
    const { head } = part;
    const { header } = head;
    this.id = ref.id;
    this.ref = ref;
    this.rowCount = ref.rowCount;
    this.cache = cache;
    this.arenas = arenas;
    this.block = part.codes;
    const { arena, address } = this.block;
    this.codes = codesAt(arena, address, header.shape);
    this.tuning = header.tuning;
    this.meanError = meanErrorOf(this.codes);
    this.keys = new KeyTable(head.keys);
    this.places = new Places(head.places);
    this.live = new LiveRows(ref.rowCount, this.rowsAt(deletes.places), deletes.watermark);

    const files = placeFiles(ref).map(({ file, firstPlace }, i) => ({
      firstPlace,
      partition: file.partition,
      layout: header.files[i]!,
      reader: cache.reader(file.key, file.size),
    }));
    this.rowGroups = files.flatMap(rowGroupsOf);
    this.vectors = new StoredVectors(files, this.places, head.vectorChecksums, header.shape.dimension, arena);
    this.metadata = new StoredMetadata(cache.reader(ref.key, ref.size), ref.residentBytes, head.metadataEnds);
    this.fields = new StoredFields(this.rowGroups, this.places, ref.rowCount);
  }

  get memoryBytes(): number {
    const { ref, places, fields, texts } = this;
    return ref.residentBytes + (ref.rowCount >>> 3) + places.memoryBytes + fields.memoryBytes + texts.memoryBytes;
  }

  /** A graph joins its segment later, and may be replaced if it is damaged. A past state names none, and uses this one. */
  useGraph(ref: GraphRef | undefined): void {
    if (!ref || ref.key === this.graph?.reader.key) return;
    checkFormatVersion(ref.key, ref.formatVersion, GRAPH_FORMAT_VERSION);
    const size = this.rowCount * NODE_BYTES;
    this.graph = new StoredGraph(this.cache.reader(ref.key, size), size, ref.tuning, this.block.arena);
  }

  /** `ref` is this segment's, from any root. */
  async readDeletedRows(ref: SegmentRef): Promise<number[]> {
    return this.rowsAt(await readDeletedPlaces(this.cache, ref));
  }

  /** A field that was set up after the segment was built is analysed now. */
  textIndex(textField: TextField): Promise<TextIndex> {
    return this.texts.get(textField, async () => {
      const { key, size } = this.ref;
      const stored = findTextRef(this.ref, textField);
      if (stored) checkNotLater(this.ref, stored);
      const head = stored?.head;
      if (!head) return analyseRows(this.rowCount, this.metadata.readAll(), textField);
      const reader = this.cache.reader(key, size);
      const read = (ranges: readonly CheckedRange[]): Promise<Uint8Array[]> =>
        readCheckedRanges(
          reader,
          ranges.map((range) => ({ ...range, offset: head.offset + range.offset })),
        );
      return TextIndex.open((await readCheckedRanges(reader, [head]))[0]!, read, key);
    });
  }

  dispose(): void {
    this.arenas.free(this.block);
  }

  private rowsAt(places: readonly number[]): number[] {
    return places.map((place) => this.places.rowAt(place));
  }
}
