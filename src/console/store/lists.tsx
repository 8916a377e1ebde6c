// The three kinds of thing that a store holds, as tables.
import type { JSX } from "preact";
import type { BucketSummary, IndexSummary } from "../../engine/browse-operations.js";
import type { ListTablesReply } from "../../engine/lakehouse/tables/requests.js";
import { numberText, timeText } from "../format.js";
import { type Column, DataTable } from "../parts/data.js";
import { Empty } from "../parts/states.js";
import { bucketLink, indexLink, tableLink } from "../routing/links.js";

type TableSummary = ListTablesReply["tables"][number];

const BUCKET_COLUMNS: readonly Column<BucketSummary>[] = [
  { heading: "Bucket", cell: ({ bucket }) => <a href={bucketLink(bucket)}>{bucket}</a> },
  {
    heading: "Searchable in",
    cell: ({ policy }) =>
      policy ? (
        <IndexNameLink bucket={policy.vectorBucket} index={policy.index} />
      ) : (
        <span class="muted">No index</span>
      ),
  },
  { heading: "Created", kind: "number", cell: ({ created }) => timeText(created) },
];

const INDEX_COLUMNS: readonly Column<IndexSummary>[] = [
  { heading: "Index", cell: ({ bucket, index }) => <IndexNameLink bucket={bucket} index={index} /> },
  { heading: "Model", cell: ({ model }) => model ?? <span class="muted">Your own vectors</span> },
  { heading: "Vectors", cell: ({ dimension, metric }) => `${numberText(dimension)} dimensions, ${metric}` },
  { heading: "Created", kind: "number", cell: ({ created }) => timeText(created) },
];

const TABLE_COLUMNS: readonly Column<TableSummary>[] = [
  { heading: "Table", cell: (name) => <a href={tableLink(name)}>{`${name.bucket}/${name.table}`}</a> },
  { heading: "Modified", kind: "number", cell: ({ modified }) => timeText(modified) },
];

export function IndexNameLink(name: Pick<IndexSummary, "bucket" | "index">): JSX.Element {
  return <a href={indexLink(name)}>{`${name.bucket}/${name.index}`}</a>;
}

export function BucketList({ buckets }: { readonly buckets: readonly BucketSummary[] }): JSX.Element {
  if (buckets.length > 0) return <DataTable label="Buckets" rows={buckets} columns={BUCKET_COLUMNS} />;
  return <Empty title="No buckets">A bucket holds files, and makes them searchable as they arrive.</Empty>;
}

export function IndexList({ indexes }: { readonly indexes: readonly IndexSummary[] }): JSX.Element {
  if (indexes.length > 0) return <DataTable label="Indexes" rows={indexes} columns={INDEX_COLUMNS} />;
  return (
    <Empty title="No indexes">
      A new bucket brings one. To load rows from a file, run <code>serac ingest</code>.
    </Empty>
  );
}

export function TableList({ tables }: { readonly tables: readonly TableSummary[] }): JSX.Element {
  if (tables.length > 0) return <DataTable label="Tables" rows={tables} columns={TABLE_COLUMNS} />;
  return (
    <Empty title="No tables">
      Run <code>serac table create</code>, or write one with any Iceberg engine through the catalog at{" "}
      <code>/iceberg</code>.
    </Empty>
  );
}
