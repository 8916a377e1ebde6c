import { quote, SeracError } from "../../../base/errors.js";
import type { IndexView } from "../../../vectors/index-view.js";
import { batchesAt, locateRows } from "../../../vectors/read-rows.js";
import type { IndexRef, LiveRoot } from "../../../vectors/root.js";
import type { Change, Row } from "../../../vectors/row.js";
import type { VectorIndex } from "../../../vectors/vector-index.js";
import type { IndexAccess } from "../../index-access.js";
import { BARRIER_KEY } from "./row-keys.js";

/**
 * The index of a link, or its successor. A write checks its fence after it has taken its view, and is worked out again
 * if any entry follows that view. So once a barrier is in the log, no write whose fence fell before it can land.
 */
export class LinkedIndex {
  constructor(
    private readonly access: IndexAccess,
    readonly name: IndexRef,
    private readonly linkId: string,
    /** Throws if the right to write is gone. */
    private readonly fence: () => Promise<void>,
  ) {}

  successor(uuid: string): LinkedIndex {
    return new LinkedIndex(this.access, { ...this.name, successor: uuid }, this.linkId, this.fence);
  }

  /** Opening the index finishes a promotion that has got as far as its seal. */
  latestRoot(): Promise<LiveRoot> {
    return this.access.use(this.name, async (index) => {
      await index.follower.refreshRoot();
      await index.follower.sync();
      return this.own(index).root;
    });
  }

  read<T>(use: (view: IndexView) => Promise<T>): Promise<T> {
    return this.access.use(this.name, (index) => index.read({}, (view) => (this.own(index), use(view))));
  }

  /** Those that exist, whole. */
  rowsAt(keys: readonly string[]): Promise<Row[]> {
    return this.read(async (view) => {
      const rows: Row[] = [];
      for await (const batch of batchesAt(view, await locateRows(view, keys), { vector: true, metadata: true }))
        rows.push(...batch);
      return rows;
    });
  }

  write(changes: readonly Change[]): Promise<void> {
    return this.access.write(this.name, (index) =>
      index.edit(async () => {
        this.own(index);
        await this.fence();
        return { changes, isUpsetBy: () => true };
      }),
    );
  }

  writeBarrier(): Promise<void> {
    return this.write([{ key: BARRIER_KEY }]);
  }

  promote(heir: string): Promise<void> {
    return this.access.promote(this.name, heir, () => this.fence().then(() => () => true));
  }

  private own(index: VectorIndex): VectorIndex {
    if (index.root.attributes.link === this.linkId) return index;
    throw new SeracError("not_found", `index ${quote(this.name.index)} no longer follows the table`);
  }
}
