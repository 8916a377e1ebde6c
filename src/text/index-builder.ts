import { checksum, GIB, MIB } from "../base/bytes.js";
import { invariant, SeracError } from "../base/errors.js";
import type { Pacer } from "../base/pacer.js";
import type { Language } from "./language.js";
import { END, MAX_PAIR_BYTES, pairBytes, VarintReader, writePair, writeVarint } from "./postings.js";
import { RowAnalyser, type TermCounter } from "./row-terms.js";
import { TermTable } from "./term-table.js";
import type { Term } from "./term.js";
import {
  BLOCK_TERMS,
  dictionaryBytes,
  entryStartOffset,
  type Head,
  headSize,
  MAX_INLINE_BYTES,
  POINTER_BYTES,
  startHead,
  termOffset,
  viewOf,
} from "./text-format.js";

export interface BuiltTextIndex {
  readonly bytes: Uint8Array;
  readonly headBytes: number;
}

/** Work that yields its cost, in a Pacer's units, wherever it may be interrupted. */
type Steps<Result = void> = Generator<number, Result>;

const MAX_INDEX_BYTES = 4 * GIB - 1;
const MAX_CHUNK_BYTES = 4 * MIB;

// The numbers kept for each term lie side by side, so that a posting costs one cache miss.
const FIELDS = 4;
const LAST_ROW = 0;
const ROWS = 1;
const SIZE = 2;
/** While rows are added: how often the term has occurred in the present one. */
const TIMES = 3;
/** Afterwards, in the same place: where the term's next posting goes. */
const CURSOR = 3;

/** Collects rows as a compact journal of term ids, while it adds up what each term's postings will take. */
class Journal implements TermCounter {
  readonly table = new TermTable();
  fields = new Uint32Array(64 * FIELDS);
  /** For each row: varint row, varint distinct terms, then a pair of id and count for each. */
  private readonly chunks: Uint8Array[] = [];
  private chunk = new Uint8Array(0);
  private used = 0;
  private readonly rowIds: number[] = [];
  private rowIdCount = 0;

  count(term: Term): void {
    const id = this.table.idOf(term);
    if (id * FIELDS === this.fields.length) {
      const old = this.fields;
      this.fields = new Uint32Array(2 * old.length);
      this.fields.set(old);
    }
    if (this.fields[id * FIELDS + TIMES]!++ === 0) this.rowIds[this.rowIdCount++] = id;
  }

  endRow(row: number): void {
    const { fields, rowIds, rowIdCount } = this;
    const mostBytes = (rowIdCount + 1) * MAX_PAIR_BYTES;
    if (this.used + mostBytes > this.chunk.length) {
      this.closeChunk();
      this.chunk = new Uint8Array(Math.max(mostBytes, Math.min(2 * this.chunk.length, MAX_CHUNK_BYTES)));
    }
    let at = writeVarint(this.chunk, writeVarint(this.chunk, this.used, row), rowIdCount);
    for (let i = 0; i < rowIdCount; i++) {
      const term = rowIds[i]! * FIELDS;
      const times = fields[term + TIMES]!;
      at = writePair(this.chunk, at, rowIds[i]!, times);
      fields[term + SIZE]! += pairBytes(row - fields[term + LAST_ROW]!, times);
      fields[term + LAST_ROW] = row;
      fields[term + ROWS]!++;
      fields[term + TIMES] = 0;
    }
    this.used = at;
    this.rowIdCount = 0;
  }

  /** Writes every posting at its term's cursor, letting go of the journal on the way. */
  *replay(bytes: Uint8Array): Steps {
    this.closeChunk();
    for (let chunk = this.chunks.shift(); chunk; chunk = this.chunks.shift()) {
      for (const reader = new VarintReader(chunk, 0); reader.at < chunk.length;)
        yield this.replayRow(reader, bytes) / 25;
    }
  }

  private replayRow(reader: VarintReader, bytes: Uint8Array): number {
    const { fields } = this;
    const row = reader.varint();
    const termCount = reader.varint();
    for (let i = 0; i < termCount; i++) {
      const term = reader.pair() * FIELDS;
      fields[term + CURSOR] = writePair(bytes, fields[term + CURSOR]!, row - fields[term + LAST_ROW]!, reader.times);
      fields[term + LAST_ROW] = row;
    }
    return termCount;
  }

  private closeChunk(): void {
    if (this.used > 0) this.chunks.push(this.chunk.subarray(0, this.used));
    this.used = 0;
  }
}

/** Lays out the index, whose every size is known from the journal, so that each byte is written once, in its place. */
class IndexWriter {
  private readonly view: DataView;
  /** For each term whose postings lie outside the dictionary: where its pointer is, and their size. */
  private readonly pointers: number[] = [];

  constructor(
    private readonly journal: Journal,
    private readonly bytes: Uint8Array,
    private readonly head: Head,
    private postingsEnd: number,
  ) {
    this.view = viewOf(bytes);
  }

  *write(headBytes: number): Steps {
    const { bytes, view, pointers } = this;
    const { blockCount, blockStarts, blockChecksums, firstTerms } = this.head;
    const terms = yield* this.journal.table.sorted();
    blockStarts[0] = headBytes;
    for (let block = 0; block < blockCount; block++) {
      const first = block * BLOCK_TERMS;
      firstTerms[block] = terms[first]!;
      blockStarts[block + 1] = this.writeBlock(blockStarts[block]!, terms.subarray(first, first + BLOCK_TERMS));
      yield BLOCK_TERMS / 4;
    }
    yield* this.journal.replay(bytes);
    for (let i = 0; i < pointers.length; i += 2) {
      const offset = view.getUint32(pointers[i]!, true);
      view.setUint32(pointers[i]! + 4, checksum(bytes.subarray(offset, offset + pointers[i + 1]!)), true);
      yield 1 + pointers[i + 1]! / 1000;
    }
    for (let block = 0; block < blockCount; block++) {
      blockChecksums[block] = checksum(bytes.subarray(blockStarts[block], blockStarts[block + 1]));
      yield 3;
    }
  }

  /** Leaves room for postings and checksums, and points each term's cursor at its room. Returns the block's end. */
  private writeBlock(start: number, terms: Float64Array): number {
    const { bytes, view } = this;
    const { table, fields } = this.journal;
    bytes[start] = terms.length;
    let at = start + entryStartOffset(terms.length, terms.length);
    for (let i = 0; i < terms.length; i++) {
      const term = table.idOf(terms[i]!) * FIELDS;
      const size = fields[term + SIZE]!;
      view.setFloat64(start + termOffset(i), terms[i]!, true);
      view.setUint16(start + entryStartOffset(terms.length, i), at - start, true);
      at = writeVarint(bytes, writeVarint(bytes, at, fields[term + ROWS]!), size);
      fields[term + LAST_ROW] = 0;
      if (size <= MAX_INLINE_BYTES) {
        fields[term + CURSOR] = at;
        at += size;
      } else {
        fields[term + CURSOR] = this.postingsEnd;
        view.setUint32(at, this.postingsEnd, true);
        this.pointers.push(at, size);
        this.postingsEnd += size;
        at += POINTER_BYTES;
      }
    }
    return at;
  }
}

/** Builds one text index. Equal rows give equal bytes. */
export class TextIndexBuilder {
  private readonly journal = new Journal();
  private readonly analyser: RowAnalyser;
  private readonly rowLengths: Uint32Array;
  private documentCount = 0;
  private totalLength = 0;
  private nextRow = 0;

  constructor(rowCount: number, language: Language) {
    invariant(rowCount < END, "a text index has fewer than 2^30 rows");
    this.analyser = new RowAnalyser(language, this.journal);
    this.rowLengths = new Uint32Array(rowCount);
  }

  /** A row that is left out, or whose text has no letter or digit, is no document. */
  add(row: number, text: string): void {
    invariant(row >= this.nextRow && row < this.rowLengths.length, "rows are added in ascending order, before the end");
    this.nextRow = row + 1;
    const length = this.analyser.analyse(text);
    if (length === 0) return;
    this.journal.endRow(row);
    this.rowLengths[row] = length;
    this.documentCount++;
    this.totalLength += length;
  }

  finish(): BuiltTextIndex {
    for (const steps = this.build(); ;) {
      const step = steps.next();
      if (step.done) return step.value;
    }
  }

  async finishPaced(pacer: Pacer): Promise<BuiltTextIndex> {
    for (const steps = this.build(); ;) {
      const step = steps.next();
      if (step.done) return step.value;
      if (pacer.spend(step.value)) await pacer.rest();
    }
  }

  private *build(): Steps<BuiltTextIndex> {
    invariant(this.nextRow !== END, "a text index is finished once");
    this.nextRow = END;
    const { journal, rowLengths, documentCount, totalLength } = this;
    const blockCount = Math.ceil(journal.table.size / BLOCK_TERMS);
    const headBytes = headSize(rowLengths.length, blockCount);
    let dictionaryEnd = headBytes + blockCount;
    let postingsBytes = 0;
    for (let id = 0; id < journal.table.size; id++) {
      const size = journal.fields[id * FIELDS + SIZE]!;
      dictionaryEnd += dictionaryBytes(journal.fields[id * FIELDS + ROWS]!, size);
      if (size > MAX_INLINE_BYTES) postingsBytes += size;
      if (id % 1000 === 0) yield 10;
    }
    const totalBytes = dictionaryEnd + postingsBytes;
    if (totalBytes > MAX_INDEX_BYTES) {
      throw new SeracError(
        "unsupported",
        `a text index of ${totalBytes} bytes is over 4 GiB; build it from fewer rows`,
      );
    }
    const bytes = new Uint8Array(totalBytes);
    const head = startHead(bytes, { rowCount: rowLengths.length, blockCount, documentCount, totalLength });
    head.rowLengths.set(rowLengths);
    yield* new IndexWriter(journal, bytes, head, dictionaryEnd).write(headBytes);
    return { bytes, headBytes };
  }
}
