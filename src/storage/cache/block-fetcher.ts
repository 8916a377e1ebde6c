import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import { allEnded } from "../../base/all-ended.js";
import { MIB } from "../../base/bytes.js";
import type { ByteRange, Store } from "../store.js";
import { MAX_PARALLEL_GETS, STORE_GAP_BYTES, coalesce, getExactly } from "./ranges.js";
import type { Admission, Slab } from "./slab.js";

/** How much may wait in memory to be written. Past this, a reader waits for the writes of its own blocks. */
const MAX_BEHIND_BYTES = 16 * MIB;
/** These queue in the thread pool ahead of the reads of queries. */
const PARALLEL_WRITES = 16;

export interface CachedObject {
  readonly key: string;
  readonly size: number;
  /** Its name in the slab. */
  readonly id: string;
}

/** A caller's memory for the bytes of an object from `offset` on. */
export interface Destination {
  readonly offset: number;
  readonly target: Uint8Array;
}

/** A block on its way from the store to the slab. */
interface Transit {
  readonly name: string;
  readonly objectId: string;
  readonly block: number;
  readonly admission: Admission;
  /** Within the reply. */
  readonly start: number;
  readonly end: number;
  /** For all who ask meanwhile. Undefined if the bytes go to one caller's memory. */
  shared?: Promise<Uint8Array>;
}

interface Request {
  readonly range: ByteRange;
  readonly transits: readonly Transit[];
}

/** Brings blocks from the store into the slab. A block is shared by all who ask for it until it has been written. */
export class BlockFetcher {
  private readonly store: Store;
  private readonly slab: Slab;
  private readonly gets = pLimit(MAX_PARALLEL_GETS);
  private readonly writes = pLimit(PARALLEL_WRITES);
  /** A block enters the slab only if it is still here when its write ends. */
  private readonly underWay = new Map<string, Transit>();
  private behind: Promise<void> = Promise.resolve();
  private behindBytes = 0;

  constructor(store: Store, slab: Slab) {
    this.store = store;
    this.slab = slab;
  }

  /** The bytes of each of these distinct blocks, which may be written later. The caller must await every one. */
  fetch(object: CachedObject, blocks: readonly number[], admission: Admission): Promise<Uint8Array>[] {
    return this.share(object, blocks, admission, (request, bytes) => this.writeBehind(request, bytes));
  }

  /** Ends when the blocks have been written. */
  async warm(object: CachedObject, blocks: readonly number[], admission: Admission): Promise<void> {
    await Promise.all(this.share(object, blocks, admission, (request, bytes) => this.writeNow(request, bytes)));
    await this.settled();
  }

  /** For blocks that lie wholly in the destination. They are written from there, so it ends only when they have been. */
  async fetchInto(
    object: CachedObject,
    blocks: readonly number[],
    admission: Admission,
    to: Destination,
  ): Promise<void> {
    await allEnded(
      this.begin(object, blocks, admission).map(async (request) => {
        const start = request.range.offset - to.offset;
        const into = to.target.subarray(start, start + request.range.length);
        await this.writeNow(request, await this.get(object, request, into));
      }),
    );
  }

  /** Of the blocks that are now on their way, these go only to those who have already asked. */
  keepOut(isUnwanted: (objectId: string, block: number) => boolean): void {
    for (const { name, objectId, block } of this.underWay.values())
      if (isUnwanted(objectId, block)) this.underWay.delete(name);
  }

  /** Waits for the writes that readers have left behind so far. */
  settled(): Promise<void> {
    return this.behind;
  }

  private share(
    object: CachedObject,
    blocks: readonly number[],
    admission: Admission,
    write: (request: Request, bytes: Uint8Array) => Promise<void>,
  ): Promise<Uint8Array>[] {
    const sharedOf = (block: number): Transit["shared"] => this.underWay.get(nameOf(object, block))?.shared;
    // These may have arrived already, and a long run of such reads must not hold the event loop.
    const joined = blocks.map((block) => sharedOf(block)?.then((bytes) => nextTurn(bytes)));
    const wanted = blocks.filter((_, i) => !joined[i]);
    for (const request of this.begin(object, wanted, admission)) {
      const reply = this.get(object, request).then((bytes) => write(request, bytes).then(() => bytes));
      for (const each of request.transits) each.shared = reply.then((bytes) => bytes.subarray(each.start, each.end));
    }
    return blocks.map((block, i) => joined[i] ?? sharedOf(block)!);
  }

  private begin(object: CachedObject, blocks: readonly number[], admission: Admission): Request[] {
    const { blockBytes } = this.slab;
    const ranges = blocks.map((block) => ({
      offset: block * blockBytes,
      length: Math.min(blockBytes, object.size - block * blockBytes),
    }));
    return coalesce(ranges, STORE_GAP_BYTES).map(({ offset, length, members }) => {
      const transits = members.map((member): Transit => {
        const block = blocks[member]!;
        const start = ranges[member]!.offset - offset;
        const end = start + ranges[member]!.length;
        return { name: nameOf(object, block), objectId: object.id, block, admission, start, end };
      });
      for (const transit of transits) this.underWay.set(transit.name, transit);
      return { range: { offset, length }, transits };
    });
  }

  private async get({ key }: CachedObject, { range, transits }: Request, into?: Uint8Array): Promise<Uint8Array> {
    try {
      return await this.gets(getExactly, this.store, key, range, into);
    } catch (error) {
      for (const transit of transits) this.end(transit);
      throw error;
    }
  }

  /** One block at a time, so that the query which asked for them goes on between any two. */
  private async writeBehind(request: Request, bytes: Uint8Array): Promise<void> {
    const heldBytes = Math.max(bytes.length, this.slab.blockBytes);
    if (this.behindBytes + heldBytes > MAX_BEHIND_BYTES) return this.writeNow(request, bytes);
    this.behindBytes += heldBytes;
    this.behind = this.behind.then(async () => {
      for (const transit of request.transits) await this.write(transit, bytes);
      this.behindBytes -= heldBytes;
    });
  }

  private async writeNow({ transits }: Request, bytes: Uint8Array): Promise<void> {
    await this.writes.map(transits, (transit) => this.write(transit, bytes));
  }

  private async write(transit: Transit, reply: Uint8Array): Promise<void> {
    const { name, objectId, block, admission, start, end } = transit;
    const isWanted = (): boolean => this.underWay.get(name) === transit;
    if (isWanted()) await this.slab.write(objectId, block, reply.subarray(start, end), admission, isWanted);
    this.end(transit);
  }

  private end(transit: Transit): void {
    if (this.underWay.get(transit.name) === transit) this.underWay.delete(transit.name);
  }
}

function nameOf({ id, size }: CachedObject, block: number): string {
  return `${id}/${size}/${block}`;
}
