import { hasCode, quote, SeracError } from "../base/errors.js";
import type { DocumentExtractor } from "../ingest/chunks/chunk-maker.js";
import type { IndexOptimizer, OptimizerContext } from "../jobs/index-optimizer.js";
import { Routine } from "../jobs/routine.js";
import { ObjectStore } from "../objects/object-store.js";
import {
  deleteRows,
  type EditResult,
  type MetadataUpdate,
  replaceRows,
  type Target,
  updateRows,
} from "../query/edit-rows.js";
import { type ExportedRows, type ExportRequest, exportRows } from "../query/export-rows.js";
import { type Measurement, measureRecall } from "../query/measure-recall.js";
import { search, type SearchRequest, type SearchResult } from "../query/search.js";
import type { Answered, Selector } from "../query/selector.js";
import { Buckets } from "../vectors/catalog/buckets.js";
import { eraseDroppedData, finishDrop, removeDroppedData } from "../vectors/catalog/dropped-data.js";
import { Indexes } from "../vectors/catalog/indexes.js";
import { OpenIndexes, type OpenLimits } from "../vectors/catalog/open-indexes.js";
import { checkCount, checkKey, checkTextFields } from "../vectors/check-input.js";
import type { VectorContext } from "../vectors/context.js";
import { type AsOf, checkTagName, type SnapshotInfo } from "../vectors/history/snapshots.js";
import { createTag, deleteTag, listSnapshots } from "../vectors/history/tags.js";
import { describeIndex, type IndexStatus } from "../vectors/index-status.js";
import { LIMITS } from "../vectors/limits.js";
import { listPage, type Page, type PageRequest } from "../vectors/list-rows.js";
import type { EraseResult } from "../vectors/maintenance/erase.js";
import { type Allowance, getRows } from "../vectors/read-rows.js";
import type { IndexDefinition, IndexName, IndexRef, LiveRoot, TextField } from "../vectors/root.js";
import type { Projection, Row, RowInput } from "../vectors/row.js";
import type { VectorIndex } from "../vectors/vector-index.js";
import { answerCount, answerQuery, mayReadTables, type Shared } from "./answer.js";
import { listFields } from "./browse-fields.js";
import type { FieldSummary } from "./browse-operations.js";
import { Documents } from "./documents.js";
import { checkSameModel, type ModelSource } from "./embedding.js";
import type { IndexAccess } from "./index-access.js";
import { IndexKeeper } from "./index-keeper.js";
import type { LakehouseOptions } from "./lakehouse/context.js";
import { Lakehouse } from "./lakehouse/lakehouse.js";
import { checkNotLinked } from "./lakehouse/links/guard.js";
import type { CountReply, CountRequest, QueryReply, QueryRequest, RecallReply } from "./operations.js";
import { Policies } from "./policies/policies.js";

export interface EngineParts {
  readonly vectors: VectorContext;
  readonly optimizer: OptimizerContext;
  readonly models: ModelSource;
  readonly extractor: DocumentExtractor;
  readonly lakehouse?: LakehouseOptions;
  readonly openLimits?: OpenLimits;
}

const SWEEP = "removal of dropped indexes";

/** One node: everything that a protocol or a command can ask of a store. */
export class Engine {
  readonly buckets: Buckets;
  readonly indexes: Indexes;
  readonly objects: ObjectStore;
  readonly documents: Documents;
  readonly policies: Policies;
  readonly lakehouse: Lakehouse;
  readonly models: EngineParts["models"];
  readonly parts: EngineParts;
  private readonly open: OpenIndexes;
  private readonly keeper: IndexKeeper;
  private readonly sweeper: Routine | undefined;
  private sweepAtMs: number | undefined;
  private closing: Promise<void> | undefined;

  constructor(parts: EngineParts) {
    const { vectors, optimizer } = parts;
    this.parts = parts;
    this.models = parts.models;
    this.buckets = new Buckets(vectors);
    this.indexes = new Indexes(vectors, this.buckets);
    const { runtime } = vectors;
    this.keeper = new IndexKeeper(optimizer, runtime.clock, {
      visit: (name, work) => this.open.visit(name, work),
      onDropped: (index) => this.afterDrop(index),
    });
    this.open = new OpenIndexes(vectors, this.indexes, this.keeper, parts.openLimits);
    const access = this.indexAccess();
    const objects = (this.objects = new ObjectStore(vectors));
    const documents = (this.documents = new Documents(access, parts.extractor, runtime.clock));
    this.policies = new Policies({ runtime, objects, documents, access, models: parts.models }, optimizer);
    const { background, onError } = optimizer;
    this.lakehouse = new Lakehouse({
      ...parts.lakehouse,
      vectors,
      objects,
      access,
      models: parts.models,
      background,
      onError,
    });
    const duty = { name: SWEEP, dueAtMs: () => this.sweepAtMs, run: () => this.sweep() };
    this.sweeper = optimizer.background ? new Routine(duty, runtime.clock, optimizer.onError) : undefined;
  }

  /** Upserts. All rows are stored, durably, or none is. `embeddedFor` is the index as it was when their text was embedded. */
  put(name: IndexName, rows: readonly RowInput[], embeddedFor?: IndexDefinition): Promise<void> {
    return this.edit(name, (index) => index.put(rows), embeddedFor);
  }

  delete(name: IndexName, keys: readonly string[]): Promise<void> {
    return this.edit(name, (index) => index.delete(keys));
  }

  deleteWhere(name: IndexName, target: Target): Promise<EditResult> {
    return this.use(name, async (index) => {
      await checkNotLinked(index);
      const makeRoom = (): Promise<void> => this.optimizerOf(index).makeRoom();
      return this.editWhere(name, target, (answered) => deleteRows(index, { ...target, answered }, makeRoom));
    });
  }

  update(name: IndexName, target: Target, update: MetadataUpdate): Promise<EditResult> {
    return this.edit(name, (index) =>
      this.editWhere(name, target, (answered) => updateRows(index, { ...target, answered }, update)),
    );
  }

  replace(
    name: IndexName,
    selector: Selector,
    rows: readonly RowInput[],
    embeddedFor?: IndexDefinition,
  ): Promise<EditResult> {
    const replace = (index: VectorIndex): Promise<EditResult> =>
      this.editWhere(name, selector, (answered) => replaceRows(index, { ...selector, answered }, rows));
    return this.edit(name, replace, embeddedFor);
  }

  async get(name: IndexName, keys: readonly string[], projection: Projection): Promise<Row[]> {
    checkCount("the number of keys", keys.length, LIMITS.keysPerGet);
    keys.forEach(checkKey);
    return this.use(name, (index) => index.read({}, (view) => getRows(view, keys, projection)));
  }

  async list(name: IndexName, request: PageRequest): Promise<Page> {
    checkCount("the size of a page", request.limit, LIMITS.rowsPerPage);
    return this.use(name, (index) => index.read({}, (view) => listPage(view, request)));
  }

  search(name: IndexName, request: SearchRequest): Promise<SearchResult> {
    return this.use(name, (index) => search(index, request));
  }

  /** A query of Serac's own API: it chooses the mode, and embeds the text with the index's model. */
  query(request: QueryRequest, allowance?: Allowance): Promise<QueryReply> {
    if (mayReadTables(request)) return this.batch((ask) => ask(request));
    return this.use(request, (index) => answerQuery(index, request, this.models, { allowance }));
  }

  /** A query, and the root of the index that answered it. */
  queryWithRoot(request: QueryRequest): Promise<{ reply: QueryReply; root: LiveRoot }> {
    const ask = (shared?: Shared): Promise<{ reply: QueryReply; root: LiveRoot }> =>
      this.use(request, async (index) => ({
        reply: await answerQuery(index, request, this.models, shared),
        root: index.root,
      }));
    return mayReadTables(request) ? this.lakehouse.joins.reading((readerOf) => ask({ readerOf })) : ask();
  }

  /** The queries that `use` asks share one limit on their answers' size, and read each table at one snapshot. */
  batch<T>(use: (ask: (request: QueryRequest) => Promise<QueryReply>) => Promise<T>): Promise<T> {
    const allowance = { bytes: LIMITS.bytesPerRead };
    return this.lakehouse.joins.reading((readerOf) =>
      use((request) => this.use(request, (index) => answerQuery(index, request, this.models, { allowance, readerOf }))),
    );
  }

  count(request: CountRequest): Promise<CountReply> {
    return this.use(request, (index) =>
      mayReadTables(request)
        ? this.lakehouse.joins.reading((readerOf) => answerCount(index, request, readerOf))
        : answerCount(index, request),
    );
  }

  measureRecall(name: IndexName, request: Measurement): Promise<RecallReply> {
    return this.use(name, async (index) => {
      const answered = await this.answer(name, request);
      return { ...(await measureRecall(index, { ...request, answered })), ...(answered && { tables: answered.pins }) };
    });
  }

  /** Holds one state of the index until `use` settles. */
  export<T>(name: IndexName, request: ExportRequest, use: (rows: ExportedRows) => Promise<T>): Promise<T> {
    let isBegun = false;
    return this.use(name, async (index) => {
      // Half of the rows may be on their way, so an index that takes this one's name cannot go on.
      if (isBegun) throw new SeracError("not_found", "the index was deleted during the export");
      return exportRows(index, { ...request, answered: await this.answer(name, request) }, (rows) => {
        if (isBegun)
          throw new SeracError("unavailable", "a purge replaced the index's files during the export; run it again");
        isBegun = true;
        return use(rows);
      });
    });
  }

  snapshots(name: IndexName): Promise<SnapshotInfo[]> {
    return this.use(name, listSnapshots);
  }

  /** Without `asOf`, the tag's snapshot has every write acknowledged before the call. */
  async createTag(name: IndexName, tag: string, asOf?: AsOf): Promise<SnapshotInfo> {
    checkTagName(tag);
    if (asOf === undefined) await this.flush(name);
    return this.use(name, (index) => createTag(index, tag, asOf));
  }

  deleteTag(name: IndexName, tag: string): Promise<void> {
    return this.use(name, (index) => deleteTag(index, tag));
  }

  /** `change` may be called more than once. The optimizer then gives each segment the postings that it lacks. */
  async changeTextFields(
    name: IndexName,
    change: (fields: readonly TextField[]) => readonly TextField[],
  ): Promise<void> {
    await this.indexes.update(name, (attributes, { textField }) => {
      const textFields = change(attributes.textFields);
      checkTextFields(textFields);
      if (textField !== undefined && !textFields.some(({ field }) => field === textField))
        throw new SeracError(
          "conflict",
          `field ${quote(textField)} is the index's own text field, and stays searchable`,
        );
      return { ...attributes, textFields };
    });
    await this.use(name, (index) => index.follower.refreshRoot());
  }

  status(name: IndexName): Promise<IndexStatus> {
    return this.use(name, describeIndex);
  }

  fields(name: IndexName): Promise<FieldSummary[]> {
    return this.use(name, listFields);
  }

  /** Returns when other engines can see every write acknowledged before the call. */
  flush(name: IndexName): Promise<void> {
    return this.use(name, (index) => this.optimizerOf(index).flush());
  }

  /** Flushes, merges and builds graphs. "full" leaves the fewest segments; "tiers" does only what the background would. */
  optimize(name: IndexName, merging: "full" | "tiers" = "full"): Promise<void> {
    return this.use(name, (index) => this.optimizerOf(index).optimize(merging));
  }

  /**
   * Removes from the store and from this node's caches all that is left of the deleted and replaced rows whose keys have
   * one of the prefixes, and of dropped indexes that had this name. The index need not exist. After a failure, repeat it.
   */
  async erase(name: IndexRef, keyPrefixes: readonly string[]): Promise<EraseResult> {
    const broken = keyPrefixes.find((prefix) => !prefix.isWellFormed());
    if (broken !== undefined) throw new SeracError("invalid", `key prefix ${quote(broken)} is not valid Unicode text`);
    if (keyPrefixes.length === 0) return { removedTags: [] };
    const result = await this.use(name, (index) => this.optimizerOf(index).erase(keyPrefixes)).catch(
      (error: unknown) => {
        if (hasCode(error, "not_found")) return { removedTags: [] };
        throw error;
      },
    );
    await eraseDroppedData(this.parts.vectors, name);
    return result;
  }

  async dropIndex(name: IndexName): Promise<void> {
    await this.open.drop(name);
    this.sweepLater();
  }

  /** Takes up what an earlier process left undone: queued objects, unflushed logs, merges, cleanup. A server calls it once. */
  async resume(): Promise<void> {
    const report = (task: string) => (error: unknown) => {
      if (!this.closing && !hasCode(error, "not_found")) this.parts.optimizer.onError(task, error);
    };
    await this.sweep().catch(report(SWEEP));
    for (const bucket of await this.objects.namesEverUsed()) {
      if (this.closing) return;
      await this.policies.resume(bucket).catch(report(`recovery of bucket ${bucket}`));
    }
    if (!this.closing) await this.lakehouse.resume().catch(report("recovery of the tables"));
    for await (const name of this.indexes.namesEverUsed()) {
      if (this.closing) return;
      await this.open
        .visit(name, (index) => index.follower.sync())
        .catch(report(`recovery of ${name.bucket}/${name.index}`));
    }
  }

  /** Lets queued writes finish and abandons builds. What is not flushed stays in the log. */
  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    const { vectors, optimizer } = this.parts;
    const indexes = this.open.all();
    const stopping = [this.sweeper?.stop(), this.keeper.stop(indexes)];
    await Promise.all([
      ...indexes.map((index) => index.writer.settled()),
      optimizer.runner.close(),
      Promise.all([this.policies.stop(), this.lakehouse.close()]).then(() => this.objects.close()),
      this.parts.extractor.close(),
      this.models.close(),
      ...stopping,
    ]);
    for (const { history } of indexes) history.forget();
    await vectors.segments.objects.close();
    await vectors.store.close();
  }

  private use<T>(name: IndexRef, work: (index: VectorIndex) => Promise<T>): Promise<T> {
    return this.closing
      ? Promise.reject(new SeracError("unavailable", "the engine is shutting down"))
      : this.open.use(name, work);
  }

  /** A caller's change of rows. */
  private edit<T>(
    name: IndexName,
    work: (index: VectorIndex) => Promise<T>,
    embeddedFor?: IndexDefinition,
  ): Promise<T> {
    return this.write(name, (index) => checkNotLinked(index).then(() => work(index)), embeddedFor);
  }

  private answer({ bucket }: IndexName, selector: Selector): Promise<Answered | undefined> {
    return this.lakehouse.joins.answer(selector, { bucket, nowMs: this.parts.vectors.runtime.clock.now() });
  }

  /** Subqueries run once, before the edit, so that other writes do not wait for them. */
  private async editWhere(
    name: IndexName,
    selector: Selector,
    edit: (answered?: Answered) => Promise<EditResult>,
  ): Promise<EditResult> {
    const answered = await this.answer(name, selector);
    return answered ? { ...(await edit(answered)), tables: answered.pins } : edit();
  }

  private write<T>(
    name: IndexName,
    work: (index: VectorIndex) => Promise<T>,
    embeddedFor?: IndexDefinition,
  ): Promise<T> {
    return this.use(name, async (index) => {
      if (embeddedFor) await index.check(() => checkSameModel(name, index.root.definition, embeddedFor));
      await this.optimizerOf(index).makeRoom();
      if (this.open.mustFlush(index)) await this.optimizerOf(index).flush();
      return work(index);
    });
  }

  private indexAccess(): IndexAccess {
    const { buckets, indexes, open } = this;
    return {
      buckets,
      indexes,
      use: (name, work) => this.use(name, work),
      write: (name, work) => this.write(name, work),
      erase: (name, keyPrefixes) => this.erase(name, keyPrefixes),
      eraseDropped: (name) => eraseDroppedData(this.parts.vectors, name),
      promote: (name, heir, decide) => open.promote(name, heir, decide).then(() => this.sweepLater()),
      discardSuccessor: (name, uuid) => indexes.discardSuccessor(name, uuid).then(() => this.sweepLater()),
    };
  }

  private optimizerOf(index: VectorIndex): IndexOptimizer {
    return this.keeper.optimizerOf(index);
  }

  /** A build may have gone on writing after the index's data was removed, so the reminder is left again. */
  private afterDrop({ name, root, follower }: VectorIndex): void {
    if (this.closing) return;
    finishDrop(this.parts.vectors, name, root.uuid, follower.heir).then(
      () => this.sweepLater(),
      (error: unknown) => this.parts.optimizer.onError(SWEEP, error),
    );
  }

  private async sweep(): Promise<void> {
    const planned = this.sweepAtMs;
    const waiting = await removeDroppedData(this.parts.vectors);
    if (this.sweepAtMs === planned) this.sweepAtMs = undefined;
    if (waiting) this.sweepLater();
  }

  private sweepLater(): void {
    const { runtime, settings } = this.parts.vectors;
    const nowMs = runtime.clock.now();
    if (this.sweepAtMs === undefined || this.sweepAtMs <= nowMs) this.sweepAtMs = nowMs + settings.logGraceMs;
    this.sweeper?.poke();
  }
}
