// Objects of any size pass through memory a few pieces at a time.
import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { MIB } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import type { ByteRange, Store } from "../../storage/store.js";
import { copyKey, type Entry } from "./manifest.js";

export const PIECE_BYTES = 4 * MIB;
/** An upload to S3 holds five parts of 8 MiB. */
const PARALLEL_STREAMS = 4;

export type Pieces = AsyncGenerator<Uint8Array, void>;

export async function readRange(store: Store, key: string, range: ByteRange): Promise<Uint8Array> {
  const stored = await store.get(key, range);
  if (!stored) throw corrupt(key, "is missing");
  return stored.bytes;
}

export async function* piecesOf(store: Store, key: string): Pieces {
  for (let offset = 0, isLast = false; !isLast; offset += PIECE_BYTES) {
    const piece = await readRange(store, key, { offset, length: PIECE_BYTES });
    isLast = piece.length < PIECE_BYTES;
    yield piece;
  }
}

export function damagedCopy(entry: Entry, problem: string): Error {
  return corrupt(copyKey(entry), `of the backup, the copy of "${entry.key}", ${problem}`);
}

/** It fails before it ends if the copy is not what the manifest says, so that no store takes it. */
export async function* piecesOfCopy(place: Store, entry: Entry): Pieces {
  const hash = createHash("sha256");
  let offset = 0;
  do {
    const stored = await place.get(copyKey(entry), { offset, length: PIECE_BYTES });
    if (!stored) throw damagedCopy(entry, "is missing");
    if (stored.bytes.length !== Math.min(PIECE_BYTES, entry.size - offset))
      throw damagedCopy(entry, `does not have ${entry.size} bytes`);
    hash.update(stored.bytes);
    offset += PIECE_BYTES;
    if (offset >= entry.size && hash.digest("hex") !== entry.sha256) throw damagedCopy(entry, "fails its SHA-256");
    yield stored.bytes;
  } while (offset < entry.size);
}

export async function drain(items: AsyncIterable<unknown>): Promise<void> {
  for await (const item of items) void item;
}

/** Writes objects that come in pieces. One of a single piece takes a single request. */
export class PieceWriter {
  private readonly streams = pLimit(PARALLEL_STREAMS);

  constructor(private readonly store: Store) {}

  async put(key: string, pieces: Pieces): Promise<void> {
    const first = await pieces.next();
    const second = await pieces.next();
    if (first.done || second.done) return this.store.put(key, first.value ?? new Uint8Array());
    // A store may explain a failure of its input as one of its own.
    let failure: { error: unknown } | undefined;
    const whole = async function* (): Pieces {
      yield* [first.value, second.value];
      try {
        yield* pieces;
      } catch (error) {
        failure = { error };
        throw error;
      }
    };
    await this.streams(() => this.store.put(key, whole())).catch((error: unknown) => {
      throw failure ? failure.error : error;
    });
  }
}
