import type { JSX } from "preact";
import type { Multiplied, StatsReply } from "../../engine/stats/operations.js";
import { sizeText } from "../../base/size-text.js";
import { dollarsText, numberText } from "../format.js";
import { type Column, DataTable, Facts } from "../parts/data.js";

/** What each stored byte is for. A part's colour goes by its name. */
const PARTS = {
  documents: "The objects in buckets",
  tables: "The tables of table buckets",
  text: "The rows' texts",
  vectors: "Full vectors, in Parquet",
  codes: "Centroids, codebooks and PQ codes",
  graph: "The segments' graphs",
  postings: "The keyword index",
  log: "Recent writes, until they are trimmed",
  history: "Older snapshots and versions, and what awaits cleanup",
  other: "Keys, other fields and metadata",
};
type PartName = keyof typeof PARTS;

export function Totals({ total, price }: { readonly total: Multiplied } & Pick<StatsReply, "price">): JSX.Element {
  return (
    <Facts
      look="figures"
      facts={[
        ["Stored", sizeText(total.storedBytes)],
        ["Source", sizeText(total.sourceBytes)],
        ["Stored per source byte", total.factor === null ? "None" : `${numberText(total.factor, 2)}×`],
        [`A month, at $${price} a GiB`, dollarsText(total.monthlyCost)],
      ]}
    />
  );
}

/** The sum of `pieces`, part by part, as one bar and as a table. */
export function Split({ pieces }: { readonly pieces: readonly Partial<Record<PartName, number>>[] }): JSX.Element {
  // The keys of a literal are those of its type.
  const parts = (Object.keys(PARTS) as PartName[])
    .filter((name) => pieces.some((piece) => piece[name] !== undefined))
    .map((name) => ({ name, bytes: pieces.reduce((sum, piece) => sum + (piece[name] ?? 0), 0) }));
  const total = parts.reduce((sum, { bytes }) => sum + bytes, 0);
  const columns: readonly Column<(typeof parts)[number]>[] = [
    { heading: "Part", cell: ({ name }) => <span class={`legend part-${name}`}>{name}</span> },
    { heading: "Holds", cell: ({ name }) => <span class="muted">{PARTS[name]}</span> },
    { heading: "Stored", kind: "number", cell: ({ bytes }) => sizeText(bytes) },
    { heading: "Share", kind: "number", cell: ({ bytes }) => `${(total > 0 ? (100 * bytes) / total : 0).toFixed(1)}%` },
  ];
  return (
    <>
      <div class="split" aria-hidden="true">
        {parts.map(
          ({ name, bytes }) => bytes > 0 && <span class={`part-${name}`} title={name} style={{ flexGrow: bytes }} />,
        )}
      </div>
      <DataTable label="Parts" rows={parts} columns={columns} />
    </>
  );
}
