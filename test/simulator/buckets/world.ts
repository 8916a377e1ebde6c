import { createHash } from "node:crypto";
import { type Random, randomBelow } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { Scheduler } from "../scheduler.js";
import type { History } from "./history.js";

export const VECTOR_BUCKET = "search";
export const INDEXES = ["main", "other"];

/** A request to change a key, which may have been applied whatever its caller heard. */
export interface Change {
  readonly key: string;
  readonly engine: Engine;
  /** Whether it can leave the key so. Undefined stands for no object. */
  explains(state: { etag: string; tag?: string } | undefined): boolean;
  readonly from: number;
  /** The moment of its acknowledgement. */
  to?: number;
  isRefused?: boolean;
}

export interface Purged {
  readonly texts: readonly string[];
  readonly begunAtMs: number;
  /** The store at the acknowledgement. */
  readonly files: History["files"];
}

/** What the clients of one run know. */
export class World {
  /** By ETag. */
  readonly texts = new Map<string, string>();
  /** Texts that may lie under a second key. */
  readonly copied = new Set<string>();
  readonly changes: Change[] = [];
  readonly purges: Purged[] = [];
  /** By index: the foreign rows that were acknowledged, and that nobody has tried to delete. */
  readonly foreign = new Map(INDEXES.map((index) => [index, new Set<string>()]));
  /** By index and key: the earliest moment whose state a query may still show. */
  readonly floors = new Map<string, number>();
  /** A drop may land at any later time, so a run with drops asks for presence only at its end. */
  hasDrops = false;
  private serial = 0;

  constructor(
    readonly history: History,
    readonly scheduler: Scheduler,
    readonly random: Random,
    readonly count: (what: string) => void,
  ) {}

  pick<T>(items: readonly T[]): T {
    return items[randomBelow(this.random, items.length)];
  }

  unique(kind: string) {
    return `${kind}${++this.serial}z`;
  }

  /** The last line is in every text, so that overwrites reuse a vector. */
  newText(isMultipart = false) {
    const word = this.unique("w");
    const lines = Array.from({ length: 1 + randomBelow(this.random, 3) }, (_, i) => `${word} is the word of line ${i}`);
    const text = `${this.random() < 0.06 ? "damaged " : ""}${lines.join("\n")}\nthe end`;
    const md5 = createHash("md5").update(text).digest();
    const etag = isMultipart ? `${createHash("md5").update(md5).digest("hex")}-1` : md5.toString("hex");
    this.texts.set(etag, text);
    return { etag, body: Buffer.from(text) };
  }
}

export const nameOf = (index: string) => ({ bucket: VECTOR_BUCKET, index });
