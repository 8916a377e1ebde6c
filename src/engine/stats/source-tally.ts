import pLimit from "p-limit";
import type { Json } from "../../base/json.js";
import { Pacer } from "../../base/pacer.js";
import { hasRow } from "../../vectors/bitmap.js";
import { valueOf } from "../../vectors/columns.js";
import { rowsOf } from "../../vectors/memtable-page.js";
import type { MemtableView } from "../../vectors/memtable.js";
import { type LiveRoot, textFieldOf } from "../../vectors/root.js";
import { type FieldSink, readFields, type RowGroup } from "../../vectors/segment/data-file.js";
import {
  type GroupSizes,
  mayOverflow,
  PARALLEL_GROUPS,
  readTexts,
  type Tally,
} from "../../vectors/storage-use/group-sizes.js";
import type { MeasuredSegment } from "../../vectors/storage-use/parts.js";
import { textOf } from "../../vectors/text-postings.js";
import type { Source } from "./operations.js";

/** A row that has all of these is a chunk of a document: see ingest/chunks/chunk-rows.ts. */
const CHUNK_FIELDS = ["origin", "size", "chunk", "chunk_count"] as const;

const isCount = (value: Json | undefined): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

/** Whether the store has an object bucket of this name. */
export type IsBucket = (name: string) => Promise<boolean> | boolean;

/** Adds up what the live rows of an index were made from. */
export class SourceTally {
  rows = 0;
  private chunks = 0;
  private readonly documents = { count: 0, bytes: 0 };
  private readonly bytesByOrigin = new Map<string, number>();
  private readonly text = { count: 0, bytes: 0 };
  private readonly pacer = new Pacer();

  constructor(private readonly root: LiveRoot) {}

  async finish(isBucket: IsBucket): Promise<Source> {
    const { documents, text } = this;
    let bytesInBuckets = 0;
    for (const [origin, bytes] of this.bytesByOrigin) if (await isBucket(origin)) bytesInBuckets += bytes;
    const count = this.rows - this.chunks - text.count;
    const bytes = count * this.root.definition.dimension * Float32Array.BYTES_PER_ELEMENT;
    return { documents: { ...documents, bytesInBuckets }, text, vectors: { count, bytes } };
  }

  async addMemtable(memtable: MemtableView): Promise<void> {
    const textField = textFieldOf(this.root);
    for (const each of memtable.live) {
      for (const { metadata, metadataJson } of rowsOf(each)) {
        this.rows++;
        const isChunk = this.addChunk(CHUNK_FIELDS.map((field) => valueOf(metadata, field)));
        const text = isChunk || textField === undefined ? undefined : textOf(metadata, textField);
        if (text !== undefined) this.addTexts({ count: 1, bytes: Buffer.byteLength(text) });
        if (this.pacer.spend(1 + metadataJson.length / 32)) await this.pacer.rest();
      }
    }
  }

  async addSegment({ segment, live, groups }: MeasuredSegment): Promise<void> {
    this.rows += live.count;
    const isLive = (place: number): boolean => hasRow(live.bitmap, segment.places.rowAt(place));
    await pLimit(PARALLEL_GROUPS).map(groups, (sizes) => this.addGroup(sizes, isLive));
  }

  /** The footer's figures serve unless some rows are deleted, or only some are chunks. */
  private async addGroup({ group, texts }: GroupSizes, isLive: (place: number) => boolean): Promise<void> {
    const { firstPlace, layout } = group;
    const cells = await this.readChunkFields(group);
    const plain = new Uint8Array(layout.rowCount);
    let plainRows = 0;
    for (let i = 0; i < layout.rowCount; i++) {
      if (!isLive(firstPlace + i) || (cells && this.addChunk(cells.map((column) => column[i])))) continue;
      plain[i] = 1;
      plainRows++;
    }
    if (this.pacer.spend(layout.rowCount / 16)) await this.pacer.rest();
    if (plainRows === 0 || texts.count === 0) return;
    const isPlain = (place: number): boolean => plain[place - firstPlace] === 1;
    this.addTexts(plainRows === layout.rowCount ? texts : await readTexts(this.root, group, isPlain, this.pacer));
  }

  /** One column for each of CHUNK_FIELDS. Undefined if the group lacks one, and so has no chunks. */
  private async readChunkFields(group: RowGroup): Promise<(Json | undefined)[][] | undefined> {
    const { columns } = this.root;
    const mayHave = (field: string): boolean =>
      mayOverflow(group, field) || columns.some((each) => each.field === field && group.layout.chunks[each.id]);
    if (!CHUNK_FIELDS.every(mayHave)) return undefined;
    const cells = CHUNK_FIELDS.map(() => new Array<Json | undefined>(group.layout.rowCount));
    const sinks = CHUNK_FIELDS.map((field, at): [string, FieldSink] => [
      field,
      (place, value) => ((cells[at]![place - group.firstPlace] = value), 0.2),
    ]);
    await readFields(group, new Map(sinks), columns, this.pacer);
    return cells;
  }

  /** False if the row is no chunk. A document is counted at its first chunk. */
  private addChunk([origin, size, chunk, chunkCount]: readonly (Json | undefined)[]): boolean {
    if (typeof origin !== "string" || !isCount(size) || !isCount(chunk) || !isCount(chunkCount)) return false;
    this.chunks++;
    if (chunk > 0) return true;
    this.documents.count++;
    this.documents.bytes += size;
    this.bytesByOrigin.set(origin, (this.bytesByOrigin.get(origin) ?? 0) + size);
    return true;
  }

  private addTexts({ count, bytes }: Tally): void {
    this.text.count += count;
    this.text.bytes += bytes;
  }
}
