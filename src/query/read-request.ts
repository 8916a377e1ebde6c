import { after, type MaybePromise } from "../base/maybe-promise.js";
import { FieldTally, type SeenFields } from "../vectors/fields/field-kinds.js";
import type { SnapshotInfo } from "../vectors/history/snapshots.js";
import type { IndexView } from "../vectors/index-view.js";
import type { IndexDefinition } from "../vectors/root.js";
import type { ReadOptions, VectorIndex } from "../vectors/vector-index.js";
import { FieldResolver } from "./field-resolver.js";
import { type Selection, selectRows } from "./selection.js";
import { type AnsweredSelector, parseSelector } from "./selector.js";
import type { Trace } from "./trace.js";

/** What every read by predicate takes. */
export interface SelectRequest extends AnsweredSelector, Omit<ReadOptions, "pin"> {
  /** False reads every file. The rows are the same. */
  readonly pruning?: boolean;
  readonly trace?: Trace;
}

export interface ReadResult {
  /** That of the index that answered. */
  readonly definition: IndexDefinition;
  readonly snapshot?: SnapshotInfo;
  readonly warnings: readonly string[];
}

const tallies = new WeakMap<SeenFields, FieldTally>();

/** Knows the fields of a view's rows, and those of `more`. */
export function fieldsOf(index: VectorIndex, view: IndexView, ...more: FieldTally[]): MaybePromise<FieldResolver> {
  const { seenFields, definition, attributes } = view.root;
  if (!tallies.has(seenFields)) tallies.set(seenFields, new FieldTally(seenFields));
  const columns = attributes.link === undefined ? undefined : definition.tableColumns;
  return after(
    view.memtable.tallyFields(),
    (recent) => new FieldResolver(index.name.index, definition, [tallies.get(seenFields)!, recent, ...more], columns),
  );
}

/** Gives `use` the rows that a request selects. The view is held until `use` settles. */
export function readSelection<T>(
  index: VectorIndex,
  request: SelectRequest,
  use: (selection: Selection, fields: FieldResolver) => Promise<T>,
): Promise<T> {
  const bind = parseSelector(request);
  const { trace } = request;
  return index.read(request, async (view) => {
    trace?.mark("sync");
    const fields = await fieldsOf(index, view);
    const selection = await selectRows(view, bind(fields, index.context.runtime.clock.now()), request.pruning);
    trace?.selected(selection);
    return use(selection, fields);
  });
}

export function resultOf({ root, snapshot }: IndexView, fields: FieldResolver | undefined): ReadResult {
  return { definition: root.definition, snapshot, warnings: fields?.warnings ?? [] };
}
