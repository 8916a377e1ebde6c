import { bisect } from "../base/bisect.js";
import type { BuiltTextIndex } from "./index-builder.js";
import { countSet, type Postings } from "./postings.js";
import type { Term } from "./term.js";
import { type CheckedRange, findInBlock, type Head, readHead, viewOf } from "./text-format.js";

/** Gives the bytes of each range, having verified its checksum. */
export type ReadRanges = (ranges: readonly CheckedRange[]) => Promise<Uint8Array[]>;

/** The postings of those terms that an index has. */
export type FoundTerms = Map<Term, Postings>;

export interface DocumentTotals {
  readonly documentCount: number;
  readonly totalLength: number;
}

interface LiveStatistics extends DocumentTotals {
  readonly frequencies: Map<Term, number>;
}

/** Shorter postings are counted again for each query, which keeps the remembered counts few. */
const MIN_REMEMBERED_ROWS = 1024;
/** The objects around an index's bytes, roughly. It matters for an index of one row. */
const OVERHEAD_BYTES = 1024;

/** An immutable text index: its head in RAM, and the rest either there too or read by range. */
export class TextIndex {
  private statistics: WeakMap<Uint32Array, LiveStatistics> | undefined;

  private constructor(
    private readonly head: Head,
    private readonly body: ReadRanges | { readonly bytes: Uint8Array; readonly view: DataView },
    readonly memoryBytes: number,
  ) {}

  /** Keeps `head`, whose checksum the caller has verified. `key` names the object in errors. */
  static open(head: Uint8Array, read: ReadRanges, key: string): TextIndex {
    return new TextIndex(readHead(head, key), read, head.length + OVERHEAD_BYTES);
  }

  static inMemory({ bytes, headBytes }: BuiltTextIndex): TextIndex {
    const head = readHead(bytes.subarray(0, headBytes), "text index in memory");
    return new TextIndex(head, { bytes, view: viewOf(bytes) }, bytes.length + OVERHEAD_BYTES);
  }

  get rowLengths(): Uint32Array {
    return this.head.rowLengths;
  }

  /** Takes at most two rounds of reads, each in ascending order if the terms are. */
  async find(terms: readonly Term[]): Promise<FoundTerms> {
    if (typeof this.body === "function") return this.findByRange(terms, this.body);
    const { bytes, view } = this.body;
    const found: FoundTerms = new Map();
    for (const term of terms) {
      const block = this.blockOf(term);
      const entry = block < 0 ? undefined : findInBlock(bytes, view, this.head.blockStarts[block]!, term);
      if (!entry) continue;
      found.set(term, "range" in entry ? { rowCount: entry.rowCount, bytes, start: entry.range.offset } : entry);
    }
    return found;
  }

  totals(live: Uint32Array | undefined): DocumentTotals {
    return live ? this.statisticsOf(live) : this.head;
  }

  /** How many of the rows in `postings` are live. `id` tells these postings from the index's others. */
  frequency(id: Term, postings: Postings, live: Uint32Array | undefined): number {
    if (!live) return postings.rowCount;
    const { documentCount, frequencies } = this.statisticsOf(live);
    if (documentCount === this.head.documentCount) return postings.rowCount;
    const frequency = frequencies.get(id) ?? countSet(postings, live);
    if (postings.rowCount >= MIN_REMEMBERED_ROWS) frequencies.set(id, frequency);
    return frequency;
  }

  /** The only block that can hold the term, or -1. */
  private blockOf(term: Term): number {
    const { firstTerms } = this.head;
    return bisect(firstTerms.length, (block) => firstTerms[block]! <= term) - 1;
  }

  private async findByRange(terms: readonly Term[], read: ReadRanges): Promise<FoundTerms> {
    const { blockStarts, blockChecksums } = this.head;
    const found: FoundTerms = new Map();
    const blockOfTerm = terms.map((term) => this.blockOf(term));
    const blocks = [...new Set(blockOfTerm)].filter((block) => block >= 0);
    if (blocks.length === 0) return found;
    const blockBytes = await read(
      blocks.map((block) => {
        const offset = blockStarts[block]!;
        return { offset, length: blockStarts[block + 1]! - offset, checksum: blockChecksums[block]! };
      }),
    );
    const bytesOfBlock = new Map(blocks.map((block, i) => [block, blockBytes[i]!]));

    const outside: { term: Term; rowCount: number; range: CheckedRange }[] = [];
    for (const [i, term] of terms.entries()) {
      const bytes = bytesOfBlock.get(blockOfTerm[i]!);
      const entry = bytes && findInBlock(bytes, viewOf(bytes), 0, term);
      if (!entry) continue;
      if ("range" in entry) outside.push({ term, ...entry });
      else found.set(term, entry);
    }
    if (outside.length === 0) return found;
    const postings = await read(outside.map(({ range }) => range));
    outside.forEach(({ term, rowCount }, i) => found.set(term, { rowCount, bytes: postings[i]!, start: 0 }));
    return found;
  }

  private statisticsOf(live: Uint32Array): LiveStatistics {
    this.statistics ??= new WeakMap();
    let statistics = this.statistics.get(live);
    if (!statistics) this.statistics.set(live, (statistics = withoutDeadRows(this.head, live)));
    return statistics;
  }
}

function withoutDeadRows(head: Head, live: Uint32Array): LiveStatistics {
  let { documentCount, totalLength } = head;
  for (let first = 0; first < head.rowCount; first += 32) {
    for (let dead = ~live[first >>> 5]!; dead !== 0; dead &= dead - 1) {
      const row = first + 31 - Math.clz32(dead & -dead);
      if (row >= head.rowCount) break;
      const length = head.rowLengths[row]!;
      totalLength -= length;
      if (length > 0) documentCount--;
    }
  }
  return { documentCount, totalLength, frequencies: new Map() };
}
