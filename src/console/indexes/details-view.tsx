import type { JSX } from "preact";
import type { FieldSummary } from "../../engine/browse-operations.js";
import { countText, numberText } from "../format.js";
import { type Column, DataTable, type Fact, Facts } from "../parts/data.js";
import { Card } from "../parts/page.js";
import { afterOf, pageOf, Pager } from "../parts/paging.js";
import { Empty } from "../parts/states.js";
import type { IndexViewProps } from "./known-index.js";

const COLUMNS: readonly Column<FieldSummary>[] = [
  { heading: "Field", cell: ({ name }) => <code>{name}</code> },
  { heading: "Type", cell: ({ type }) => type },
  { heading: "Declared", cell: ({ declared }) => (declared ? "Yes" : "No") },
  { heading: "Filterable", cell: ({ filterable }) => (filterable ? "Yes" : "No") },
];

export function DetailsView({ index: { status, fields }, params }: IndexViewProps): JSX.Element {
  const after = afterOf(params);
  const { items, next } = pageOf(fields, after);
  const facts: Fact[] = [
    ["Model", status.model ?? "None: its rows bring their own vectors"],
    ["Vectors", `${countText(status.dimension, "dimension")}, ${status.metric}`],
    ["Text field", status.textField],
    ["Language", status.language],
    ["Segments", numberText(status.segments.length)],
    ["Unflushed changes", numberText(status.unflushedChanges)],
    ["Iceberg metadata", <code>{status.table.metadataLocation}</code>],
  ];
  return (
    <>
      <Card title="Definition">
        <Facts facts={facts} />
      </Card>
      <Card title="Fields">
        {fields.length > 0 ? (
          <DataTable label="All fields" rows={items} columns={COLUMNS} />
        ) : (
          <Empty title="No row has a field" />
        )}
        <Pager after={after} next={next} />
      </Card>
    </>
  );
}
