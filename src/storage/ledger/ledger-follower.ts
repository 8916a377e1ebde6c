import { hasCode } from "../../base/errors.js";
import { Follower, type LogContext } from "../log/follower.js";
import type { Frame } from "../log/frame.js";
import { EMPTY_LOG, type LogState } from "../log/log-state.js";
import { lostRoot, type Revision, RootPointer } from "../root-pointer.js";
import type { Layer } from "./layer.js";
import { type Line, parseLines } from "./lines.js";
import { RecentChanges } from "./recent-changes.js";
import { type RunRef, Runs } from "./run.js";

export interface LedgerKeys {
  readonly rootKey: string;
  /** Ends in a slash. Under it lie `log/<slot>.log` and `runs/<generation>-<id>.run`. */
  readonly dataPrefix: string;
  /** Its root is deleted, after its witness, once nothing can change it any more. */
  readonly isRemovable?: boolean;
}

export interface LedgerRoot {
  readonly log: LogState;
  /** Newest first. */
  readonly runs: readonly RunRef[];
  /** Counts the changes of `runs`. */
  readonly generation: number;
}

export interface LedgerEntry {
  readonly slot: number;
  readonly id: string;
  readonly lines: readonly Line[];
  readonly bytes: number;
  readonly appliedAtMs: number;
}

/** A ledger at one slot. Neither writes nor flushes change it. */
export interface LedgerState {
  readonly slot: number;
  readonly root: LedgerRoot;
  readonly recent: Layer;
  /** One for each of the root's. */
  readonly runs: readonly Layer[];
}

const EMPTY_ROOT: LedgerRoot = { log: EMPTY_LOG, runs: [], generation: 0 };

export const logPrefixOf = ({ dataPrefix }: LedgerKeys): string => `${dataPrefix}log/`;

/** One node's knowledge of one ledger. Until there is a root, that is an empty one. */
export class LedgerFollower extends Follower<LogContext> {
  root = EMPTY_ROOT;
  /** Those past the watermark. */
  entries: LedgerEntry[] = [];
  bytes = 0;
  readonly pointer: RootPointer<LedgerRoot>;
  private revision = 0;
  private recent = new RecentChanges();
  private readonly runs: Runs;
  private readonly isRemovable: boolean;

  constructor(context: LogContext, keys: LedgerKeys) {
    super(context, logPrefixOf(keys), 0, -Infinity);
    this.pointer = new RootPointer(context.store, context.runtime, keys.rootKey);
    this.runs = new Runs(context.store);
    this.isRemovable = keys.isRemovable ?? false;
  }

  get exists(): boolean {
    return this.revision > 0;
  }

  get state(): LedgerState {
    const { root, appliedThrough: slot } = this;
    return { slot, root, recent: this.recent.at(slot), runs: root.runs.map((run) => this.runs.layerOf(run)) };
  }

  override async sync(): Promise<void> {
    if (!this.exists) await this.refreshRoot();
    if (this.exists) await super.sync();
  }

  override freshen(maxStalenessMs: number): Promise<void> | undefined {
    return this.exists ? super.freshen(maxStalenessMs) : this.sync();
  }

  /** The root comes before the first entry. */
  async create(): Promise<void> {
    if (!this.exists) this.adopt((await this.pointer.update((base) => (base ? undefined : EMPTY_ROOT))).latest);
  }

  /** Whether an error came from a run that has been replaced, and so may be gone. Then the work can be done again. */
  async isOvertaken(error: unknown, { root }: LedgerState): Promise<boolean> {
    if (!hasCode(error, "corrupt") || !root.runs.some(({ key }) => key === error.objectKey)) return false;
    await this.refreshRoot();
    return !this.root.runs.some(({ key }) => key === error.objectKey);
  }

  /** Takes a root that this node has read or written, unless it knows a later one. */
  adopt(latest: Revision<LedgerRoot> | undefined): void {
    if (!latest || latest.revision <= this.revision) return;
    this.revision = latest.revision;
    this.root = latest.value;
    this.reportReplaced(this.entries);
    const { flushedThrough } = this.root.log;
    const unflushed = this.entries.filter(({ slot }) => slot > flushedThrough);
    [this.entries, this.bytes, this.recent] = [[], 0, new RecentChanges()];
    for (const entry of unflushed) this.keep(entry);
    this.appliedThrough = Math.max(this.appliedThrough, flushedThrough);
    this.runs.keepOnly(this.root.runs);
    this.onChange();
  }

  apply(slot: number, id: string, lines: readonly Line[]): void {
    if (slot !== this.appliedThrough + 1) return;
    const bytes = lines.reduce((sum, [key, json]) => sum + key.length + json.length, 0);
    this.keep({ slot, id, lines, bytes, appliedAtMs: this.context.runtime.clock.now() });
    this.appliedThrough = slot;
    this.onChange();
  }

  protected async readRoot(): Promise<void> {
    const existed = this.exists;
    const latest = await this.pointer.read();
    if (existed && !latest && !this.isRemovable) throw lostRoot(this.pointer.key);
    this.adopt(latest);
  }

  protected applyFrame(slot: number, { id, payload }: Frame): void {
    this.apply(slot, id, parseLines(payload));
  }

  private keep(entry: LedgerEntry): void {
    this.entries.push(entry);
    this.bytes += entry.bytes;
    for (const line of entry.lines) this.recent.set(entry.slot, line);
  }
}
