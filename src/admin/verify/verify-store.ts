import { KEYS_KEY } from "../../access/key-file.js";
import { hasCode, quote, SeracError, unless } from "../../base/errors.js";
import type { Engine } from "../../engine/engine.js";
import { rootKey, ROOTS_PREFIX, TABLE_ROOTS_PREFIX } from "../../objects/layout.js";
import { RootPointer } from "../../storage/root-pointer.js";
import { listAll, type Store } from "../../storage/store.js";
import { listRootKeys, witnessKey, writeWitness } from "../../storage/witness.js";
import { LEDGER_KEYS } from "../../tables/catalog/layout.js";
import { readMarker } from "../../vectors/catalog/dropped-data.js";
import {
  bucketKey,
  BUCKETS_PREFIX,
  DROPPED_PREFIX,
  indexesPrefix,
  INDEXES_PREFIX,
  indexKey,
  ROOT_SUFFIX,
} from "../../vectors/layout.js";
import type { IndexName } from "../../vectors/root.js";
import { checkBucket } from "./check-bucket.js";
import { checkCatalog } from "./check-catalog.js";
import { checkIndex } from "./check-index.js";
import { type Finding, findingOf } from "./findings.js";
import { Inspection, type InspectionOptions } from "./inspection.js";
import { repairIndex } from "./repair-index.js";

export interface VerifyOptions extends InspectionOptions {
  readonly index?: IndexName;
  /** The vector bucket, the bucket of objects and the table bucket that have this name. */
  readonly bucket?: string;
  /** Builds derived objects again. Without it nothing is written. */
  readonly repair?: boolean;
  /** Hears of every finding, as soon as it is certain. */
  onFinding?(finding: Finding, isRepaired: boolean): void;
}

export interface VerifyReport {
  readonly objects: number;
  readonly bytes: number;
  /** How many objects are damaged, after any repair. */
  readonly damaged: number;
  /** The first of those. */
  readonly findings: Finding[];
  /** What was damaged, and is sound or no longer needed after the repair. */
  readonly repaired: Finding[];
  readonly repairFailures: string[];
  readonly droppedCacheBlocks: number;
  /** Data files of tables that another engine wrote. Damage shows in them only as far as their own format allows. */
  readonly unsealedFiles: number;
  /** Files of tables that lie outside the allowed locations. */
  readonly unreachableFiles: number;
}

const MAX_LISTED = 10_000;
/** One repair uncovers what lay behind a damaged object, and may lose its commit to a server. */
const MAX_REPAIR_ROUNDS = 4;

/** Checks the engine's store, which may be in use. What it checks it reads from the store, past every cache. */
export function verifyStore(engine: Engine, options: VerifyOptions = {}): Promise<VerifyReport> {
  return new Verification(engine, options).run();
}

class Verification {
  private readonly store: Store;
  private readonly inspection: Inspection;
  private readonly findings: Finding[] = [];
  private readonly repaired: Finding[] = [];
  private readonly repairFailures: string[] = [];
  private damaged = 0;

  constructor(
    private readonly engine: Engine,
    private readonly options: VerifyOptions,
  ) {
    this.store = engine.parts.vectors.store;
    this.inspection = new Inspection(this.store, options);
  }

  async run(): Promise<VerifyReport> {
    const { index, bucket, repair } = this.options;
    const droppedCacheBlocks = (repair && (await this.engine.parts.vectors.segments.objects.dropDamaged?.())) || 0;
    if (index) await this.oneIndex(index);
    else if (bucket !== undefined) await this.oneBucket(bucket);
    else await this.everything();
    const { objects, bytes, unsealedFiles, unreachableFiles } = this.inspection;
    const { damaged, findings, repaired, repairFailures } = this;
    return {
      objects,
      bytes,
      damaged,
      findings,
      repaired,
      repairFailures,
      droppedCacheBlocks,
      unsealedFiles,
      unreachableFiles,
    };
  }

  private async everything(): Promise<void> {
    const { store, inspection } = this;
    const { runtime } = this.engine.parts.vectors;
    this.note(
      await inspection.inspect("the access keys", (pass) =>
        pass.check(KEYS_KEY, "keys", () => new RootPointer(store, runtime, KEYS_KEY).read()),
      ),
    );
    await this.witness(KEYS_KEY);
    for await (const name of this.namesUnder(BUCKETS_PREFIX)) await this.vectorBucket(name);
    await this.indexesUnder(INDEXES_PREFIX);
    for await (const { key } of listAll(store, DROPPED_PREFIX))
      this.note(
        await inspection.inspect("a dropped index", (pass) =>
          pass.check(key, "reminder", () => readMarker({ store }, key)),
        ),
      );
    for (const prefix of [ROOTS_PREFIX, TABLE_ROOTS_PREFIX])
      for await (const name of this.namesUnder(prefix)) await this.objectBucket(name);
    await this.catalog(undefined);
  }

  private async oneIndex(name: IndexName): Promise<void> {
    await exists(this.engine.indexes.get(name));
    await this.vectorBucket(name.bucket);
    await this.index(name);
  }

  private async oneBucket(name: string): Promise<void> {
    const { buckets, objects, lakehouse } = this.engine;
    const has = (asked: Promise<unknown>): Promise<boolean> =>
      exists(asked).then(
        () => true,
        (error: unknown) => (hasCode(error, "not_found") || hasCode(error, "invalid") ? false : Promise.reject(error)),
      );
    const [ofVectors, ofObjects, ofTables] = await Promise.all(
      [buckets.get(name), objects.buckets.get(name), lakehouse.catalog.getBucket(name)].map(has),
    );
    if (!ofVectors && !ofObjects && !ofTables)
      throw new SeracError("not_found", `there is no bucket of vectors, objects or tables named ${quote(name)}`);
    if (ofVectors) await this.vectorBucket(name);
    if (ofVectors) await this.indexesUnder(indexesPrefix(name));
    if (ofObjects) await this.objectBucket(name);
    if (ofTables) await this.catalog(name);
  }

  private async vectorBucket(name: string): Promise<void> {
    const pointer = new RootPointer(this.store, this.engine.parts.vectors.runtime, bucketKey(name));
    this.note(
      await this.inspection.inspect(`vector bucket ${name}`, (pass) =>
        pass.check(pointer.key, "bucket root", () => pointer.read()),
      ),
    );
    await this.witness(pointer.key);
  }

  private async indexesUnder(prefix: string): Promise<void> {
    for await (const name of this.namesUnder(prefix, INDEXES_PREFIX)) {
      const [bucket = "", index, ...rest] = name.split("/");
      if (index !== undefined && rest.length === 0) await this.index({ bucket, index });
    }
  }

  private async index(name: IndexName): Promise<void> {
    const { engine, inspection, options } = this;
    let { findings, root } = await checkIndex(inspection, engine.parts.vectors, name);
    const met = new Map<string, Finding>();
    let failures: string[] = [];
    for (let round = 0; options.repair && root && round < MAX_REPAIR_ROUNDS; round++) {
      const derived = findings.filter(({ role }) => role === "derived");
      const isStuck = failures.length > 0 && derived.every(({ object }) => met.has(object));
      // What a later release wrote is not this one's to replace.
      if (derived.length === 0 || isStuck || findings.some(({ code }) => code === "unsupported")) break;
      for (const finding of derived) if (!met.has(finding.object)) met.set(finding.object, finding);
      failures = await repairIndex(engine, name, root, derived);
      ({ findings, root } = await checkIndex(inspection, engine.parts.vectors, name));
    }
    for (const { object } of findings) met.delete(object);
    for (const finding of met.values()) {
      this.repaired.push(finding);
      options.onFinding?.(finding, true);
    }
    this.repairFailures.push(...failures);
    this.note(findings);
    await this.witness(indexKey(name.bucket, name.index));
  }

  private async objectBucket(name: string): Promise<void> {
    await this.noteAll(`bucket ${name}`, rootKey(name), checkBucket(this.inspection, this.engine.parts.vectors, name));
    await this.witness(rootKey(name));
  }

  private async catalog(bucket: string | undefined): Promise<void> {
    const { parts, lakehouse } = this.engine;
    await this.noteAll(
      "the catalog",
      LEDGER_KEYS.rootKey,
      checkCatalog(this.inspection, parts.vectors, lakehouse.locations.files, bucket),
    );
    await this.witness(LEDGER_KEYS.rootKey);
  }

  /** A crash may come between a root and its witness, so a missing one is no damage. */
  private async witness(key: string): Promise<void> {
    const { store } = this;
    if (!this.options.repair || (await store.head(witnessKey(key))) || !(await store.head(key))) return;
    await writeWitness(store, key);
    // The root of a dropped table's bucket may have been removed meanwhile.
    if (!(await store.head(key))) await store.delete(witnessKey(key));
  }

  private async *namesUnder(prefix: string, folder = prefix): AsyncGenerator<string> {
    for await (const key of listRootKeys(this.store, prefix))
      if (key.endsWith(ROOT_SUFFIX)) yield key.slice(folder.length, -ROOT_SUFFIX.length);
  }

  /** To read a ledger's records may meet damage that a quick check of it passed over. */
  private async noteAll(subject: string, root: string, pages: AsyncIterable<Finding[]>): Promise<void> {
    try {
      for await (const findings of pages) this.note(findings);
    } catch (error) {
      if (!(hasCode(error, "corrupt") || hasCode(error, "unsupported")) || !error.objectKey) throw error;
      const key = error.objectKey;
      if (key !== root && !(await this.store.head(root))) return;
      this.note([
        findingOf(
          key,
          key.endsWith(".run") ? "run" : key.endsWith(".log") ? "log entry" : "ledger root",
          subject,
          error,
        ),
      ]);
    }
  }

  private note(findings: readonly Finding[]): void {
    for (const finding of findings) {
      if (this.damaged++ < MAX_LISTED) this.findings.push(finding);
      this.options.onFinding?.(finding, false);
    }
  }
}

/** What is too damaged to answer exists. */
async function exists(asked: Promise<unknown>): Promise<void> {
  await asked.catch(unless("corrupt")).catch(unless("unsupported"));
}
