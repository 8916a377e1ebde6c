import pLimit from "p-limit";
import { KIB } from "../../base/bytes.js";
import type { ByteRange, Store } from "../store.js";
import { MAX_PARALLEL_GETS, coalesce, getExactly } from "./ranges.js";
import type { Admission, Slab } from "./slab.js";

/** Fetching this many unwanted bytes costs far less than another request. */
const GAP_BYTES = 128 * KIB;

export interface CachedObject {
  readonly key: string;
  readonly size: number;
  /** Its name in the slab. */
  readonly id: string;
}

/** Brings blocks from the store into the slab. A block on its way is shared by all who ask for it. */
export class BlockFetcher {
  private readonly store: Store;
  private readonly slab: Slab;
  private readonly limit = pLimit(MAX_PARALLEL_GETS);
  private readonly underWay = new Map<string, Promise<Uint8Array>>();
  /** The blocks under way that may enter the slab, each with its object's id. */
  private readonly welcome = new Map<string, string>();

  constructor(store: Store, slab: Slab) {
    this.store = store;
    this.slab = slab;
  }

  /** The bytes of each of these distinct blocks. The caller must await every one. */
  fetch(object: CachedObject, blocks: readonly number[], admission: Admission): Promise<Uint8Array>[] {
    const nameOf = (block: number): string => `${object.id}/${object.size}/${block}`;
    const wanted = blocks.filter((block) => !this.underWay.has(nameOf(block)));
    const ranges = wanted.map((block) => this.rangeOf(object, block));
    for (const { offset, length, members } of coalesce(ranges, GAP_BYTES)) {
      const span = this.limit(getExactly, this.store, object.key, { offset, length });
      for (const member of members) {
        const block = wanted[member]!;
        const start = ranges[member]!.offset - offset;
        const arrival = span.then(async (spanBytes) => {
          const bytes = spanBytes.subarray(start, start + ranges[member]!.length);
          if (this.welcome.has(nameOf(block))) await this.slab.write(object.id, block, bytes, admission);
          return bytes;
        });
        this.welcome.set(nameOf(block), object.id);
        this.underWay.set(
          nameOf(block),
          arrival.finally(() => {
            this.underWay.delete(nameOf(block));
            this.welcome.delete(nameOf(block));
          }),
        );
      }
    }
    return blocks.map((block) => this.underWay.get(nameOf(block))!);
  }

  /** The blocks of these objects that are now on their way go to their readers only. */
  keepOut(isUnwanted: (objectId: string) => boolean): void {
    for (const [name, objectId] of this.welcome) if (isUnwanted(objectId)) this.welcome.delete(name);
  }

  private rangeOf({ size }: CachedObject, block: number): ByteRange {
    const offset = block * this.slab.blockBytes;
    return { offset, length: Math.min(this.slab.blockBytes, size - offset) };
  }
}
