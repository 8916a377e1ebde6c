import { checksum, MIB } from "../../base/bytes.js";
import { corrupt, hasCode } from "../../base/errors.js";
import type { Store } from "../../storage/store.js";
import { type Finding, findingOf, type Kind } from "./findings.js";

export interface Progress {
  /** What is being checked. */
  readonly subject: string;
  readonly objects: number;
  /** The size of the objects that were read. */
  readonly bytes: number;
}

export interface InspectionOptions {
  /** Asks only whether large objects exist and have their size. Roots, logs and Iceberg's metadata are still read. */
  readonly quick?: boolean;
  onProgress?(progress: Progress): void;
}

/** Requests at once. Each holds a piece of an object, or a small one whole. */
export const PARALLEL_CHECKS = 8;
const PIECE_BYTES = 4 * MIB;
const MAX_PASSES = 6;

/** One run over a store: how it reads, and how much it has read. */
export class Inspection {
  objects = 0;
  bytes = 0;
  unsealedFiles = 0;
  unreachableFiles = 0;
  readonly quick: boolean;
  private subject = "";

  constructor(
    readonly store: Store,
    private readonly options: InspectionOptions,
  ) {
    this.quick = options.quick ?? false;
  }

  /**
   * Runs `walk`, which begins at a root and checks what that leads to. A server may retire an object and delete it
   * meanwhile, but what it retires never returns. So an object is damaged only if it fails, and a walk that begins
   * afterwards still leads to it.
   */
  async inspect(subject: string, walk: (pass: Pass) => Promise<void>): Promise<Finding[]> {
    this.subject = subject;
    const sound = new Set<string>();
    let suspects: ReadonlyMap<string, Finding> = new Map();
    for (let passes = 1; ; passes++) {
      const pass = new Pass(this, subject, sound);
      await walk(pass);
      const confirmed = [...pass.failed.values()].filter(({ object }) => suspects.has(object));
      if (confirmed.length === pass.failed.size || passes === MAX_PASSES)
        return confirmed.sort((a, b) => (a.object < b.object ? -1 : 1));
      suspects = pass.failed;
    }
  }

  count(objects: number, bytes: number): void {
    this.objects += objects;
    this.bytes += bytes;
    this.options.onProgress?.({ subject: this.subject, objects: this.objects, bytes: this.bytes });
  }

  async read(key: string): Promise<Uint8Array> {
    const stored = await this.store.get(key);
    if (!stored) throw corrupt(key, "is missing");
    this.count(0, stored.bytes.length);
    return stored.bytes;
  }

  async checkSize(key: string, size: number): Promise<void> {
    const found = await this.store.head(key);
    if (!found) throw corrupt(key, "is missing");
    if (found.size !== size) throw corrupt(key, `has ${found.size} bytes, not ${size}`);
  }

  /** A piece at a time. */
  async checkWhole({ key, size, checksum: expected }: { key: string; size: number; checksum: number }): Promise<void> {
    await this.checkSize(key, size);
    if (this.quick) return;
    let sum = 0;
    for (let offset = 0; offset < size; offset += PIECE_BYTES) {
      const piece = await this.store.get(key, { offset, length: PIECE_BYTES });
      if (!piece) throw corrupt(key, "is missing");
      sum = checksum(piece.bytes, sum);
      this.count(0, piece.bytes.length);
    }
    if (sum !== expected) throw corrupt(key, "fails its checksum");
  }
}

/** One walk from a root. */
export class Pass {
  readonly failed = new Map<string, Finding>();
  private readonly visited = new Set<string>();

  /** `sound` has the objects that passed in this or an earlier walk. */
  constructor(
    readonly inspection: Inspection,
    private readonly subject: string,
    private readonly sound: Set<string>,
  ) {}

  /** Reads an object that leads to others. Undefined if it fails, or if this walk has been there. */
  async open<T>(object: string, kind: Kind, read: () => Promise<T>, of = this.subject): Promise<T | undefined> {
    if (this.visited.has(object)) return undefined;
    this.visited.add(object);
    let value: T | undefined;
    if (await this.attempt(object, kind, async () => (value = await read()), of)) {
      if (!this.sound.has(object)) this.inspection.count(1, 0);
      this.sound.add(object);
    }
    return value;
  }

  /** Checks an object that never changes, unless it has passed before. */
  async check(object: string, kind: Kind, test: () => Promise<unknown>, of?: string): Promise<void> {
    if (!this.sound.has(object)) await this.open(object, kind, test, of);
  }

  /** Has the next walk check an object again. */
  doubt(object: string): void {
    this.sound.delete(object);
  }

  /** Holds an object to what others say of it. Returns whether it passed. */
  async attempt(object: string, kind: Kind, test: () => unknown, of = this.subject): Promise<boolean> {
    try {
      await test();
      return true;
    } catch (error) {
      if (!hasCode(error, "corrupt") && !hasCode(error, "unsupported")) throw error;
      if (!this.failed.has(object)) this.failed.set(object, findingOf(object, kind, of, error));
      return false;
    }
  }
}
