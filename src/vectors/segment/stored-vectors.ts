import { allEnded } from "../../base/all-ended.js";
import { bisect } from "../../base/bisect.js";
import type { Arena } from "../../kernels/arena.js";
import type { Address } from "../../kernels/exports.js";
import type { RangeReader } from "../../storage/range-reader.js";
import { readChecked, tryRead } from "./checked-reads.js";
import type { DataFile } from "./data-file.js";
import type { Places } from "./places.js";

interface Page {
  readonly firstPlace: number;
  readonly offset: number;
  readonly reader: RangeReader;
}

/** Consecutive places of one page, and where the first stands among the rows that were asked for. */
interface Run {
  readonly at: number;
  readonly offset: number;
  length: number;
}

/** A segment's full vectors, read from the table's own Parquet files and checked on every read. */
export class StoredVectors {
  private readonly pages: Page[];
  private readonly places: Places;
  private readonly checksums: Int32Array;
  private readonly dimension: number;
  private readonly arena: Arena;

  constructor(files: readonly DataFile[], places: Places, checksums: Int32Array, dimension: number, arena: Arena) {
    this.pages = files.flatMap(({ firstPlace, layout, reader }) =>
      layout.vectorPages.map(([row, offset]) => ({ firstPlace: firstPlace + row, offset, reader })),
    );
    this.places = places;
    this.checksums = checksums;
    this.dimension = dimension;
    this.arena = arena;
  }

  /** Copies a row's vector into the arena, if that needs no waiting. */
  tryRead(row: number, target: Address): boolean {
    const place = this.places.placeOf(row);
    const page = this.pageOf(place);
    const length = this.dimension * 4;
    const offset = page.offset + (place - page.firstPlace) * length;
    return tryRead(page.reader, offset, length, this.arena.u8, target) && this.isSound(row, target);
  }

  /** The bytes of each row's vector, in one round trip. Rows in the order of their places make the fewest reads. */
  async read(rows: readonly number[]): Promise<Uint8Array[]> {
    const size = this.dimension * 4;
    const runsByFile = new Map<RangeReader, Run[]>();
    const places = rows.map((row) => this.places.placeOf(row));
    for (const [at, place] of places.entries()) {
      const page = this.pageOf(place);
      const runs = runsByFile.get(page.reader) ?? [];
      runsByFile.set(page.reader, runs);
      if (place > page.firstPlace && places[at - 1] === place - 1) runs.at(-1)!.length += size;
      else runs.push({ at, offset: page.offset + (place - page.firstPlace) * size, length: size });
    }
    const vectors = new Array<Uint8Array>(rows.length);
    // The kernel that checks a vector sees only the arena.
    const room = this.arena.allocate(size);
    const takeRun = ({ at, length }: Run, bytes: Uint8Array): boolean => {
      for (let n = 0; n * size < length; n++) {
        const vector = length === size ? bytes : bytes.subarray(n * size, (n + 1) * size);
        this.arena.u8.set(vector, room.address);
        if (!this.isSound(rows[at + n]!, room.address)) return false;
        vectors[at + n] = vector;
      }
      return true;
    };
    try {
      await allEnded(
        Array.from(runsByFile, ([reader, runs]) => readChecked(reader, runs, (bytes, i) => takeRun(runs[i]!, bytes))),
      );
    } finally {
      this.arena.free(room);
    }
    return vectors;
  }

  private pageOf(place: number): Page {
    return this.pages[bisect(this.pages.length, (page) => this.pages[page]!.firstPlace <= place) - 1]!;
  }

  private isSound(row: number, vector: Address): boolean {
    return this.arena.kernels.hashWords(vector, this.dimension, 0) === this.checksums[row];
  }
}
