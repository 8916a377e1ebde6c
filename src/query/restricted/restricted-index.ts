import { after, type MaybePromise } from "../../base/maybe-promise.js";
import { checkDeletes, checkPuts } from "../../vectors/check-input.js";
import type { IndexView } from "../../vectors/index-view.js";
import type { Edit } from "../../vectors/log/log-writer.js";
import type { LiveRoot } from "../../vectors/root.js";
import type { Change, RowInput } from "../../vectors/row.js";
import type { IndexHandle, ReadOptions, VectorIndex } from "../../vectors/vector-index.js";
import { allowedChanges } from "./check-changes.js";
import type { CheckedWriter } from "./checked-writer.js";
import { type Onlooker, visibleView } from "./visible-view.js";

/** Or the caller could choose to go on reading a row whose label was tightened. */
const MAX_STALENESS_MS = 1000;

/** An index for one restricted caller. Every read gets a visible view, and every write is checked where it commits. */
export class RestrictedIndex implements IndexHandle {
  readonly name: IndexHandle["name"];
  readonly context: IndexHandle["context"];
  readonly follower: IndexHandle["follower"];
  readonly warmer: IndexHandle["warmer"];

  constructor(
    private readonly index: VectorIndex,
    private readonly onlooker: Onlooker,
    private readonly writer: CheckedWriter,
  ) {
    this.name = index.name;
    this.context = index.context;
    this.follower = index.follower;
    this.warmer = index.warmer;
  }

  get root(): LiveRoot {
    return this.index.root;
  }

  check<T>(test: () => T): MaybePromise<T> {
    return this.index.check(test);
  }

  noteDamage(error: unknown): boolean {
    return this.index.noteDamage(error);
  }

  read<T>(
    { maxStalenessMs = 0, asOf, pin, deadline }: ReadOptions,
    use: (view: IndexView) => MaybePromise<T>,
    prepare?: (view: IndexView) => MaybePromise<unknown>,
  ): Promise<T> {
    const { index, onlooker } = this;
    if (asOf === undefined && !pin) {
      return index.read(
        { maxStalenessMs: Math.min(maxStalenessMs, MAX_STALENESS_MS), deadline },
        (whole) => after(visibleView(whole, onlooker), use),
        prepare && ((whole) => after(visibleView(whole, onlooker), prepare)),
      );
    }
    // A cursor is not signed, so it may name any past state, just as `asOf` may.
    return index.read({ maxStalenessMs: Infinity, asOf, pin, deadline }, (past) =>
      index.read({ deadline }, async (now) => use(await visibleView(past, onlooker, await visibleView(now, onlooker)))),
    );
  }

  async put(rows: readonly RowInput[]): Promise<void> {
    return this.write(await this.check(() => checkPuts(rows, this.name.index, this.root.definition)));
  }

  async delete(keys: readonly string[]): Promise<void> {
    return this.write(await this.check(() => checkDeletes(keys)));
  }

  edit(decide: (view: IndexView) => Promise<Omit<Edit, "slot">>): Promise<void> {
    const { onlooker } = this;
    return this.index.edit(async (whole) => {
      const visible = await visibleView(whole, onlooker);
      const edit = await decide(visible);
      const keys = new Set(edit.changes.map(({ key }) => key));
      return {
        changes: await allowedChanges(edit.changes, onlooker.sight, whole, visible),
        isUpsetBy: (entry) => edit.isUpsetBy(entry) || entry.keys.some((key) => keys.has(key)),
      };
    });
  }

  private write(changes: readonly Change[]): Promise<void> {
    const { onlooker } = this;
    return this.writer.write(changes, async (whole) =>
      allowedChanges(changes, onlooker.sight, whole, await visibleView(whole, onlooker)),
    );
  }
}
