import { createHash } from "node:crypto";
import pLimit, { type LimitFunction } from "p-limit";
import { newId } from "../../base/ids.js";
import type { Store } from "../../storage/store.js";
import { copiedStore } from "./copied-store.js";
import { copyKey, encodePart, type Entry, journalPrefix, sha256Of } from "./manifest.js";
import { type Patience, patiently } from "./patient-store.js";
import { type Pieces, PieceWriter } from "./pieces.js";

/** An object that never changes, and how to tell that it is sound. */
export interface Wanted {
  readonly key: string;
  /** If whatever names it says. */
  readonly size?: number;
  /** Throws "corrupt" before it ends if the object is missing or damaged. */
  read(source: Store): Pieces;
  /** The same, for what is easier to tell from the copy. */
  inspect?(copy: Store): Promise<unknown>;
  /** Nothing else is found through it. */
  readonly isLeaf?: boolean;
}

export interface Progress {
  readonly objects: number;
  readonly bytes: number;
}

export interface CopierContext extends Patience {
  readonly source: Store;
  readonly place: Store;
  readonly parallel: number;
  readonly onProgress?: (copied: Progress) => void;
}

/** At most this much is copied again after a crash. */
const JOURNAL_ENTRIES = 1000;
const JOURNAL_MS = 10_000;

/** Copies each object once, however many runs and rounds want it. */
export class Copier {
  readonly copied = { objects: 0, bytes: 0 };
  private readonly lanes: LimitFunction;
  private readonly writer: PieceWriter;
  private readonly underWay = new Map<string, Promise<Entry>>();
  private unsaved: Entry[] = [];
  private savedAtMs: number;

  /** `number` is that of the backup to be made. `known` has the copies that are there, by the object's key. */
  constructor(
    readonly context: CopierContext,
    private readonly number: number,
    private readonly known: Map<string, Entry>,
  ) {
    this.lanes = pLimit(context.parallel);
    this.writer = new PieceWriter(context.place);
    this.savedAtMs = context.runtime.clock.now();
  }

  async copy(wanted: Wanted): Promise<Entry> {
    const { key, size } = wanted;
    const known = this.known.get(key);
    if (known && known.size === (size ?? known.size)) return known;
    if (!this.underWay.has(key)) {
      const work = this.lanes(() => patiently(this.context, () => this.transfer(wanted)));
      this.underWay.set(key, work);
    }
    return this.underWay.get(key)!.finally(() => this.underWay.delete(key));
  }

  /** For an object whose name may have other bytes at another time. It does not wait behind large files. */
  async keep(key: string, bytes: Uint8Array): Promise<Entry> {
    const sha256 = sha256Of(bytes);
    const known = this.known.get(key);
    if (known?.sha256 === sha256) return known;
    const entry = { key, size: bytes.length, sha256, copy: newId(this.context.runtime) };
    await this.context.place.put(copyKey(entry), bytes);
    this.advance(0, entry.size);
    return this.note(entry);
  }

  /** Its copy did not serve, so it is to be taken from the store again. */
  forget(key: string): void {
    this.known.delete(key);
  }

  /** Records what has been copied, for the next run. */
  async saveJournal(place = this.context.place): Promise<void> {
    const { runtime } = this.context;
    const entries = this.unsaved;
    [this.unsaved, this.savedAtMs] = [[], runtime.clock.now()];
    if (entries.length === 0) return;
    try {
      const key = `${journalPrefix(this.number)}${newId(runtime)}.json`;
      await place.put(key, encodePart(key, entries));
    } catch (error) {
      this.unsaved.unshift(...entries);
      throw error;
    }
  }

  private async transfer(wanted: Wanted): Promise<Entry> {
    const { source, place, runtime } = this.context;
    const copy = newId(runtime);
    const hash = createHash("sha256");
    let size = 0;
    const advance = (bytes: number): void => this.advance(0, bytes);
    async function* measured(): Pieces {
      for await (const piece of wanted.read(source)) {
        hash.update(piece);
        size += piece.length;
        advance(piece.length);
        yield piece;
      }
    }
    await this.writer.put(copyKey({ copy }), measured());
    const entry = { key: wanted.key, size, sha256: hash.digest("hex"), copy };
    await wanted.inspect?.(copiedStore(place, source.url, () => entry));
    return this.note(entry);
  }

  private async note(entry: Entry): Promise<Entry> {
    this.known.set(entry.key, entry);
    this.unsaved.push(entry);
    this.advance(1, 0);
    const isDue = this.context.runtime.clock.now() - this.savedAtMs >= JOURNAL_MS;
    if (isDue || this.unsaved.length >= JOURNAL_ENTRIES) await this.saveJournal();
    return entry;
  }

  private advance(objects: number, bytes: number): void {
    this.copied.objects += objects;
    this.copied.bytes += bytes;
    this.context.onProgress?.(this.copied);
  }
}
