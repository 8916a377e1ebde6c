import pLimit from "p-limit";
import { EmbedQueue } from "../../../ingest/chunks/embed-queue.js";
import type { FileTask, PinnedTable } from "../../../tables/pinned-table.js";
import type { IndexDefinition } from "../../../vectors/root.js";
import { embedderFor } from "../../embedding.js";
import { Applier, type Refusals } from "./applier.js";
import type { Columns } from "./binding.js";
import { ChangePlan } from "./change-plan.js";
import type { Claim } from "./claim.js";
import { FileReader } from "./file-reader.js";
import { sumTallies } from "./flaws.js";
import type { Copy } from "./link-record.js";
import type { Link } from "./link.js";
import type { LinkedIndex } from "./linked-index.js";
import { planChanges } from "./planner.js";
import { RowMaker } from "./row-maker.js";
import { byIdentity, type FileIdentity, identify, identityOf, type MappedFile } from "./row-map.js";
import { SpareVectors } from "./spare-vectors.js";
import { type Donor, type TextContext, TextVectors } from "./text-vectors.js";

export interface CopyJob {
  readonly link: Link;
  readonly claim: Claim;
  readonly table: PinnedTable;
  readonly columns: Columns;
  readonly role: "serving" | "building";
  readonly index: LinkedIndex;
  readonly definition: IndexDefinition;
  predecessor(): Promise<Donor | undefined>;
}

const PARALLEL_FILES = 4;
/** For a file whose rows the table does not count. */
const GUESSED_ROW_BYTES = 100;

/**
 * Makes one index equal to one snapshot. Before its first write it records the files whose keys it may change. Whoever
 * finds that record compares those keys with the index, so no later round needs this one's snapshot.
 */
export class Copier {
  private readonly maker: RowMaker;
  private readonly texts: TextContext | undefined;
  /** Those whose rows the index holds. */
  private files: readonly MappedFile[] = [];
  private inDoubt: readonly MappedFile[] = [];

  constructor(private readonly job: CopyJob) {
    const { link, claim, columns, index, definition, predecessor } = job;
    const { embeddedField: field } = (this.maker = new RowMaker(columns, definition));
    let queue: EmbedQueue | undefined;
    const makeQueue = (): EmbedQueue => (queue ??= new EmbedQueue(embedderFor(link.models, index.name, definition)));
    const spares = new SpareVectors(link.data);
    this.texts = field === undefined ? undefined : { index, field, claim, spares, queue: makeQueue, predecessor };
  }

  private get copy(): Copy {
    return this.job.claim.record[this.job.role]!;
  }

  /** Returns the files of the snapshot. */
  async run(): Promise<readonly MappedFile[]> {
    const { link, table, index } = this.job;
    const { tasks } = await table.plan();
    this.files = await link.maps.readList(this.copy.files);
    this.inDoubt = await link.maps.readList(this.copy.inDoubt);
    if (this.inDoubt.length > 0) await index.writeBarrier();
    for (let step; (step = this.nextStep(tasks));) await this.take(step);
    return this.files;
  }

  /** The files that the index is to hold next. Rows that were removed may be in any new file, so all go together. */
  private nextStep(tasks: readonly FileTask[]): readonly FileTask[] | undefined {
    const { link } = this.job;
    const known = byIdentity([...this.files, ...this.inDoubt]);
    const isKnown = (task: FileTask): boolean => known.has(identityOf(this.identify(task)));
    if (tasks.filter(isKnown).length < known.size) return tasks;
    let rows = 0;
    const step = tasks.filter((task) => {
      if (isKnown(task)) return true;
      if (rows >= link.tuning.stepRows) return false;
      rows += task.recordCount ?? task.sizeBytes / GUESSED_ROW_BYTES;
      return true;
    });
    return step.length > known.size || this.inDoubt.length > 0 ? step : undefined;
  }

  private async take(tasks: readonly FileTask[]): Promise<void> {
    const { link, claim, table, index } = this.job;
    const { maker, texts } = this;
    const { maps, tuning } = link;
    const reader = new FileReader(table, maker, maps, claim.signal);
    const context = { index, maps, maker, signal: claim.signal, dataPrefix: link.data.prefix, ...tuning };
    for (let after = await this.mapFiles(tasks, reader); ;) {
      const plan = new ChangePlan(this.copy.duplicates);
      await planChanges(context, { before: this.files, after, inDoubt: this.inDoubt }, plan);
      const applier = new Applier(index, texts && new TextVectors(texts, plan), tuning.batchRows);
      if (!plan.isEmpty) {
        await this.putInDoubt(after);
        await applier.apply(plan, tasks, reader);
      }
      if (applier.refusals.size === 0) return this.settle(after, plan);
      after = await this.markRefused(after, applier.refusals);
    }
  }

  private async mapFiles(tasks: readonly FileTask[], reader: FileReader): Promise<MappedFile[]> {
    const known = byIdentity([...this.inDoubt, ...this.files]);
    const byPath = new Map(this.files.map((file) => [file.path, file]));
    const limit = pLimit(PARALLEL_FILES);
    const map = async (task: FileTask): Promise<MappedFile> => {
      const [file, earlier] = [this.identify(task), byPath.get(task.path)];
      const same = earlier?.origin === file.origin ? earlier : undefined;
      return known.get(identityOf(file)) ?? { ...file, parts: await reader.map(task, same) };
    };
    return limit.map(tasks, map).finally(() => limit.clearQueue());
  }

  private identify(task: FileTask): FileIdentity {
    return identify(this.job.table, this.job.columns.binding, task);
  }

  private async putInDoubt(after: readonly MappedFile[]): Promise<void> {
    const [before, kept] = [new Set(this.files), new Set(after)];
    const changed = [...this.files.filter((file) => !kept.has(file)), ...after.filter((file) => !before.has(file))];
    // The files that were read from the two lists are other objects, even where they are the same.
    const all = new Map([...this.inDoubt, ...changed].map((file) => [file.parts.map(({ id }) => id).join(), file]));
    this.inDoubt = [...all.values()];
    await this.record({ inDoubt: await this.job.link.maps.writeList(this.inDoubt) });
  }

  private async settle(files: readonly MappedFile[], { duplicates }: ChangePlan): Promise<void> {
    const flaws = sumTallies(files.flatMap(({ parts }) => parts.map((part) => part.flaws)));
    await this.record({ files: await this.job.link.maps.writeList(files), inDoubt: undefined, flaws, duplicates });
    [this.files, this.inDoubt] = [files, []];
  }

  /** Rows whose texts the model refused become skipped ones. The next plan closes the gaps that they left. */
  private async markRefused(files: readonly MappedFile[], refusals: Refusals): Promise<MappedFile[]> {
    return pLimit(PARALLEL_FILES).map(files, async (file) => {
      const messages = refusals.get(file.path);
      if (!messages) return file;
      const parts = await this.job.link.maps.revise(file, (entry) => {
        const { key, position } = entry;
        const message = messages.get(position);
        return message === undefined ? entry : { key, position, flaw: { reason: "refused_text", message } };
      });
      return { ...file, parts };
    });
  }

  private record(change: Partial<Copy>): Promise<void> {
    const { claim, role } = this.job;
    return claim.change((record) => ({ [role]: { ...record[role]!, ...change } }));
  }
}
