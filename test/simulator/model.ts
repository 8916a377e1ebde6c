import assert from "node:assert/strict";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { PutCondition } from "../../src/storage/store.js";
import { indexKey, logKey } from "../../src/vectors/layout.js";
import { decodeEntry } from "../../src/vectors/log/entry.js";
import type { IndexRoot } from "../../src/vectors/root.js";

export const NAME = { bucket: "sim", index: "rows" };

export interface ModelRow {
  key: string;
  vector: number[];
  metadata: { write: number; colour?: string; size: number };
}

/** The index's rows; undefined while there is no index. */
export type State = ReadonlyMap<string, ModelRow> | undefined;

export interface Write {
  readonly id: number;
  readonly puts: readonly ModelRow[];
  /** Ends with a key that no row has, by which the write is known in the log. */
  readonly deletes: readonly string[];
  applied: boolean;
  /** Its caller was told that nothing changed. */
  refused: boolean;
}

export const markerOf = (writeId: number) => `write-${writeId}`;

/**
 * The store itself, which also keeps the plain model. It takes only the order of the writes from the log; what each
 * does to the model comes from what its caller sent.
 */
export class ObservedStore extends MemoryStore {
  /** Every state that the index has been in. A read is right if it shows one that held while it ran. */
  readonly states: State[] = [undefined];
  readonly writes: Write[] = [];
  readonly keys = new Set<string>();
  readonly violations: unknown[] = [];
  root: IndexRoot | undefined;
  private log: { uuid: string; nextSlot: number } | undefined;

  override async put(key: string, body: Uint8Array) {
    await super.put(key, body);
    this.keys.add(key);
  }

  override async delete(key: string) {
    await super.delete(key);
    this.keys.delete(key);
    this.check(() => this.checkFiles());
  }

  override async putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    const result = await super.putIf(key, bytes, condition);
    if (result.outcome === "written") this.observe(key, bytes);
    return result;
  }

  observe(key: string, bytes: Uint8Array) {
    this.keys.add(key);
    if (key === indexKey(NAME.bucket, NAME.index))
      this.check(() => this.observeRoot(JSON.parse(Buffer.from(bytes).toString()).body.value));
    else if (this.log && key === logKey(this.log.uuid, this.log.nextSlot))
      this.check(() => this.observeEntry(key, bytes));
  }

  private observeRoot(root: IndexRoot) {
    const uuidOf = (each?: IndexRoot) => (each?.state === "live" ? each.uuid : undefined);
    if (uuidOf(root) !== uuidOf(this.root)) {
      this.log = root.state === "live" ? { uuid: root.uuid, nextSlot: 1 } : undefined;
      this.states.push(this.log && new Map());
    }
    this.root = root;
    this.checkFiles();
  }

  private observeEntry(key: string, bytes: Uint8Array) {
    const { kind, changes } = decodeEntry(key, bytes);
    this.log!.nextSlot++;
    if (kind === "seal") {
      this.log = undefined;
      this.states.push(undefined);
      return;
    }
    const ids = changes.flatMap((change) =>
      change.vector ? JSON.parse(change.metadataJson).write : (change.key.match(/^write-(\d+)/)?.[1] ?? []),
    );
    const rows = new Map(this.states.at(-1));
    for (const write of new Set(ids.map((id) => this.writes[Number(id)]))) {
      assert(!write.applied, `write ${write.id} was applied twice`);
      assert(!write.refused, `write ${write.id} was refused, and then applied`);
      write.applied = true;
      for (const row of write.puts) rows.set(row.key, row);
      for (const deleted of write.deletes) rows.delete(deleted);
    }
    this.states.push(rows);
  }

  private checkFiles() {
    if (this.root?.state !== "live") return;
    const files = this.root.segments.flatMap((segment) => [
      segment,
      segment.graph,
      ...segment.files.flatMap((file) => [file, file.deletes]),
    ]);
    for (const key of [this.root.metadataKey, ...files.flatMap((file) => file?.key ?? [])]) {
      assert(this.keys.has(key), `the root names ${key}, which is not in the store`);
    }
  }

  /** A failure here must reach the test, not the engine. */
  private check(test: () => void) {
    try {
      test();
    } catch (error) {
      this.violations.push(error);
    }
  }
}
