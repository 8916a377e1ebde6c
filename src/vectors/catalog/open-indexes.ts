import { SeracError } from "../../base/errors.js";
import type { VectorContext } from "../context.js";
import type { IndexView } from "../index-view.js";
import { IndexEnded } from "../log/log-follower.js";
import type { Edit } from "../log/log-writer.js";
import type { IndexName, IndexRef } from "../root.js";
import type { VectorIndex } from "../vector-index.js";
import { finishDrop } from "./dropped-data.js";
import type { Indexes } from "./indexes.js";

const MAX_REOPENS = 8;

const idOf = ({ bucket, index, successor }: IndexRef): string =>
  `${bucket}/${index}${successor ? ` ${successor}` : ""}`;

/** The indexes that this node has open, one object each, replaced when an index is dropped or made again. */
export class OpenIndexes {
  private readonly open = new Map<string, VectorIndex>();
  private readonly context: VectorContext;
  private readonly indexes: Indexes;
  private readonly onOpen: (index: VectorIndex) => void;

  constructor(context: VectorContext, indexes: Indexes, onOpen: (index: VectorIndex) => void) {
    this.context = context;
    this.indexes = indexes;
    this.onOpen = onOpen;
  }

  all(): VectorIndex[] {
    return [...this.open.values()];
  }

  /** Runs `work` on the index that now has this name. It starts over if the one it was given turns out to have ended. */
  async use<T>(name: IndexRef, work: (index: VectorIndex) => Promise<T>): Promise<T> {
    const { bucket, index: indexName, successor } = name;
    const id = idOf(name);
    for (let attempt = 0; attempt < MAX_REOPENS; attempt++) {
      const index = this.open.get(id) ?? (await this.openNew(id, { bucket, index: indexName, successor }));
      try {
        return await work(index);
      } catch (error) {
        if (!(error instanceof IndexEnded)) throw error;
        await this.forget(index);
      }
    }
    throw new SeracError("unavailable", `index "${id}" keeps being deleted and made again; try again`);
  }

  /** The seal goes through the log, where every other node's next read or write must meet it. */
  drop(name: IndexName): Promise<void> {
    return this.use(name, async (index) => {
      await index.writer.append([], "seal");
      index.follower.end("sealed");
      await this.forget(index);
    });
  }

  /** Seals the log in favour of the index's successor. `decide` sees the last state before the seal, and may refuse. */
  promote(name: IndexName, heir: string, decide: (view: IndexView) => Promise<Edit["isUpsetBy"]>): Promise<void> {
    return this.use(name, async (index) => {
      await index.follower.refreshRoot();
      if (index.root.successor?.uuid !== heir) return;
      const seal = (view: IndexView): Promise<Edit> =>
        decide(view).then((isUpsetBy) => ({ slot: view.slot, changes: [{ key: heir }], isUpsetBy }));
      await index.writer.transact(() => index.read({}, seal), "seal");
      await this.forget(index);
    });
  }

  private async openNew(id: string, name: IndexRef): Promise<VectorIndex> {
    // Not shared between callers: a read of the root that began earlier could miss an index that exists by now.
    const opened = await this.indexes.open(name);
    const rival = this.open.get(id);
    if (rival) return rival;
    this.open.set(id, opened);
    this.onOpen(opened);
    return opened;
  }

  private async forget(index: VectorIndex): Promise<void> {
    const id = idOf(index.name);
    const { ended, heir } = index.follower;
    index.history.forget();
    if (ended === "sealed") await finishDrop(this.context, index.name, index.root.uuid, heir);
    if (this.open.get(id) === index) this.open.delete(id);
  }
}
