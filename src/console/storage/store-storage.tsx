import type { JSX } from "preact";
import type { BucketStats, IndexStats, StatsReply } from "../../engine/stats/operations.js";
import { sizeText } from "../../base/size-text.js";
import { countText, dollarsText } from "../format.js";
import { useLoad } from "../loading/use-load.js";
import { type Column, DataTable } from "../parts/data.js";
import { Card, Page } from "../parts/page.js";
import { afterOf, pageOf, Pager } from "../parts/paging.js";
import { Badge, Empty, Loaded, Warnings } from "../parts/states.js";
import { bucketLink, indexLink } from "../routing/links.js";
import { serac } from "../serac.js";
import { Split, Totals } from "./split.js";

type Holder = IndexStats | BucketStats;

const COLUMNS: readonly Column<Holder>[] = [
  { heading: "Name", cell: nameOf },
  {
    heading: "Holds",
    cell: (holder) =>
      "index" in holder
        ? `An index of ${countText(holder.rows, "row")}`
        : `A bucket of ${countText(holder.objects, "object")}`,
  },
  { heading: "Stored", kind: "number", cell: ({ storedBytes }) => sizeText(storedBytes) },
  { heading: "A month", kind: "number", cell: ({ monthlyCost }) => dollarsText(monthlyCost) },
];

function nameOf(holder: Holder): JSX.Element {
  const [name, link] =
    "index" in holder
      ? [`${holder.bucket}/${holder.index}`, indexLink(holder, "storage")]
      : [holder.bucket, bucketLink(holder.bucket)];
  if (holder.state === "live") return <a href={link}>{name}</a>;
  return (
    <>
      {name} <Badge>{holder.state}</Badge>
    </>
  );
}

export function StoreStoragePage({ params }: { readonly params: URLSearchParams }): JSX.Element {
  const stats = useLoad((signal) => serac.stats({}, { signal }), []);
  return (
    <Page title="Storage" summary="All that the store holds, and its cost without requests and transfer.">
      <Loaded load={stats} label="Measuring the store…">
        {(reply) => <StoreStorage stats={reply} after={afterOf(params)} />}
      </Loaded>
    </Page>
  );
}

function StoreStorage({ stats, after }: { readonly stats: StatsReply; readonly after?: string }): JSX.Element {
  const { indexes, buckets, tables, rest } = stats;
  if (indexes.length === 0 && buckets.length === 0 && !tables) return <Empty title="Nothing is stored yet" />;
  const pieces = [
    ...indexes.map(({ parts }) => parts),
    ...buckets.map(({ parts }) => ({ documents: parts.current, history: parts.noncurrent, other: parts.other })),
    { tables: tables?.storedBytes, other: rest?.storedBytes },
  ];
  const { items, next } = pageOf(
    [...indexes, ...buckets].sort((a, b) => b.storedBytes - a.storedBytes),
    after,
  );
  return (
    <>
      <Warnings warnings={stats.warnings} />
      <Totals total={stats.total} price={stats.price} />
      {after === undefined && (
        <Card title="What the bytes are for">
          <Split pieces={pieces} />
        </Card>
      )}
      {items.length > 0 && (
        <Card title="Largest first">
          <DataTable label="Indexes and buckets" rows={items} columns={COLUMNS} />
          <Pager after={after} next={next} />
        </Card>
      )}
    </>
  );
}
