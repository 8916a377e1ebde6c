import { type IndexView, type SegmentView, WholeView } from "./index-view.js";
import type { IndexDefinition, TextField } from "./root.js";
import type { IndexHandle } from "./vector-index.js";

export interface IndexStatus {
  readonly definition: IndexDefinition;
  readonly textFields: readonly TextField[];
  readonly rows: number;
  /** Puts and deletes that are acknowledged and searchable, but that other engines cannot see yet. */
  readonly unflushedChanges: number;
  readonly segments: readonly { rows: number; deletedRows: number; hasGraph: boolean }[];
  /** What the segments take in RAM. */
  readonly memoryBytes: number;
  readonly table: {
    /** The Iceberg metadata file, for DuckDB, Spark or PyIceberg. */
    readonly metadataLocation: string;
    readonly columns: readonly { field: string; name: string; type: string }[];
  };
}

export async function describeIndex(index: IndexHandle): Promise<IndexStatus> {
  await index.follower.refreshRoot();
  return index.read({}, async (view) => statusOf(index, view, await view.openAll()));
}

/** Of a restricted view it tells only what depends on no hidden row. */
function statusOf(index: IndexHandle, view: IndexView, opened: readonly SegmentView[]): IndexStatus {
  const { root, memtable } = view;
  const isWhole = view instanceof WholeView;
  const segments = isWhole ? opened : [];
  const columns = isWhole ? root.columns : root.columns.filter(({ isDeclared }) => isDeclared);
  return {
    definition: root.definition,
    textFields: root.attributes.textFields,
    rows: opened.reduce((sum, segment) => sum + segment.live.count, memtable.rowCount),
    unflushedChanges: isWhole
      ? view.memtable.entries.reduce((sum, entry) => sum + entry.keys.length, 0)
      : memtable.rowCount,
    segments: segments.map(({ ref, live }) => ({
      rows: ref.rowCount,
      deletedRows: ref.rowCount - live.count,
      hasGraph: !!ref.graph,
    })),
    memoryBytes: segments.reduce((sum, { segment }) => sum + segment.memoryBytes, 0),
    table: {
      metadataLocation: `${index.context.store.url}/${root.metadataKey}`,
      columns: columns.map(({ field, name, type }) => ({ field, name, type })),
    },
  };
}
