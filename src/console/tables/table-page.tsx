import type { JSX } from "preact";
import type { HistoryReply, TableDescription, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { countText, numberText, timeText } from "../format.js";
import { useLoad } from "../loading/use-load.js";
import { type Column, DataTable, Facts } from "../parts/data.js";
import { Card, Page, Tabs } from "../parts/page.js";
import { afterOf, pageOf, Pager } from "../parts/paging.js";
import { Badges, Empty, Loaded } from "../parts/states.js";
import { consoleLink, tableLink } from "../routing/links.js";
import { serac } from "../serac.js";
import { TableRows } from "./table-rows.js";

interface Props {
  readonly name: TableRequest;
  readonly tab?: string;
  readonly params: URLSearchParams;
}

const TABS = { "": "Rows", columns: "Columns", history: "History" };

const COLUMNS: readonly Column<TableDescription["columns"][number]>[] = [
  { heading: "Column", cell: ({ name }) => <code>{name}</code> },
  { heading: "Type", cell: ({ type }) => type },
  { heading: "Required", cell: ({ required }) => (required ? "Yes" : "No") },
  { heading: "Description", cell: ({ doc }) => doc },
];

export function TablePage({ name, tab = "", params }: Props): JSX.Element {
  const load = useLoad((signal) => serac.describeTable(name, { signal }), []);
  const trail = [
    ["Tables", consoleLink(["tables"])],
    [name.bucket, consoleLink(["tables", name.bucket])],
  ] as const;
  return (
    <Page title={name.table} trail={trail}>
      <div class="tab-row">
        <Tabs label="Views of the table" names={TABS} current={tab} linkTo={(to) => tableLink(name, to)} />
        {load.value && (
          <p class="muted">{`${countText(load.value.columns.length, "column")} · Iceberg v${load.value.formatVersion}`}</p>
        )}
      </div>
      <Loaded load={load}>
        {(table) => {
          if (tab === "columns") return <Definition table={table} />;
          if (tab === "history") return <History name={name} params={params} />;
          return <TableRows name={name} fields={table.columns} params={params} />;
        }}
      </Loaded>
    </Page>
  );
}

function Definition({ table }: { readonly table: TableDescription }): JSX.Element {
  return (
    <>
      <DataTable label="Columns" rows={table.columns} columns={COLUMNS} />
      <Card title="Definition">
        <Facts
          facts={[
            ["Partitioned by", table.partitionBy.join(", ") || "Nothing"],
            ["Identified by", table.identifiers.join(", ") || undefined],
            ["Location", <code>{table.location}</code>],
            ...Object.entries(table.properties),
          ]}
        />
      </Card>
    </>
  );
}

function History({ name, params }: Props): JSX.Element {
  const load = useLoad((signal) => serac.tableHistory(name, { signal }), []);
  const after = afterOf(params);
  const { items, next } = pageOf(load.value?.snapshots.toReversed() ?? [], after);
  const figure = (digits = "0"): string => numberText(Number(digits));
  const columns: readonly Column<HistoryReply["snapshots"][number]>[] = [
    { heading: "Time", cell: ({ timestamp }) => timeText(timestamp) },
    { heading: "Snapshot", cell: ({ id }) => <code>{id}</code> },
    { heading: "Operation", cell: ({ operation, isAncestor }) => [operation, !isAncestor && " (not on main)"] },
    { heading: "Branches and tags", cell: ({ branches, tags }) => <Badges labels={[...branches, ...tags]} /> },
    { heading: "Rows added", kind: "number", cell: ({ summary }) => figure(summary["added-records"]) },
    {
      heading: "Actions",
      kind: "actions",
      cell: ({ id }) => <a href={tableLink(name, "", { asOf: id })}>Rows as of this</a>,
    },
  ];
  return (
    <Loaded load={load}>
      {() => (
        <>
          {items.length > 0 ? (
            <DataTable label="History" rows={items} columns={columns} />
          ) : (
            <Empty title="No snapshots yet">Each write makes one.</Empty>
          )}
          <Pager after={after} next={next} />
        </>
      )}
    </Loaded>
  );
}
