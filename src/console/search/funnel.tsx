import type { JSX } from "preact";
import type { QueryPlan, SegmentPlan } from "../../query/explain.js";
import { bytesText, countText, durationText, numberText } from "../format.js";
import { Bar, type Fact, Facts } from "../parts/data.js";
import { Card } from "../parts/page.js";

interface Step {
  readonly label: string;
  readonly count: number;
  /** What the count is a share of. Files and rows each have their own. */
  readonly of: number;
  readonly unit: "files" | "rows" | "hits";
}

const METHODS = { exact: "exact", scan: "PQ scan", graph: "graph", filter: "filter only", pruned: "pruned" };

function stepsOf(plan: QueryPlan, hits: number): Step[] {
  const { files, prunedFiles, matchingRows, memtable, segments } = plan;
  const total = (count: (segment: SegmentPlan) => number): number =>
    segments.reduce((sum, each) => sum + count(each), 0);
  const rows = memtable.rows + total((segment) => segment.rows);
  const scored = memtable.matchingRows + total((segment) => segment.actualRows);
  const hasVector = plan.mode === "vector" || plan.mode === "hybrid";
  return [
    { label: "Files", count: files, of: files, unit: "files" },
    { label: "Files not pruned", count: files - prunedFiles, of: files, unit: "files" },
    { label: "Rows stored", count: rows, of: rows, unit: "rows" },
    { label: "Rows that pass the filter", count: matchingRows, of: rows, unit: "rows" },
    ...(hasVector ? [{ label: "Rows scored by vector", count: scored, of: rows, unit: "rows" } as const] : []),
    { label: "Hits", count: hits, of: rows, unit: "hits" },
  ];
}

function factsOf({ segments, memtable, bytesRead, storeRequests, vectorsRead, tables = [] }: QueryPlan): Fact[] {
  const methods = Object.entries(METHODS).flatMap(([method, label]) => {
    const count = segments.filter(({ plan }) => plan === method).length;
    return count > 0 ? `${count} ${label}` : [];
  });
  return [
    ["Segments", methods.join(", ") || "none"],
    ["Unflushed rows", numberText(memtable.rows)],
    ["Vectors read", numberText(vectorsRead)],
    ["From RAM", bytesText(bytesRead.ram)],
    ["From disk", bytesText(bytesRead.disk)],
    ["From the store", `${bytesText(bytesRead.store)}, ${countText(storeRequests, "request")}`],
    ...tables.map(({ table, filesRead, files }): Fact => [
      table,
      `${numberText(filesRead)} of ${countText(files, "file")}`,
    ]),
  ];
}

/** The plan of the first page. Widths go by the square root, so that a thousandth is still seen. */
export function Funnel({ plan, hits }: { readonly plan: QueryPlan; readonly hits: number }): JSX.Element {
  const longest = Math.max(...plan.stages.map(({ ms }) => ms));
  return (
    <Card title="Plan" actions={<span class="measure">{`${plan.mode} · ${durationText(plan.totalMs)}`}</span>}>
      <ol class="funnel" aria-label="From files to hits">
        {stepsOf(plan, hits).map(({ label, count, of, unit }) => (
          <li class={unit}>
            <span>{label}</span> <strong>{numberText(count)}</strong>
            <Bar share={Math.min(1, Math.sqrt(count / of))} />
          </li>
        ))}
      </ol>
      <ol class="stages" aria-label="Time by stage">
        {plan.stages.map(({ stage, ms }) => (
          <li>
            <span>{stage}</span> <Bar share={ms / longest} /> <span class="measure">{durationText(ms)}</span>
          </li>
        ))}
      </ol>
      <details>
        <summary>What was read</summary>
        <Facts facts={factsOf(plan)} />
      </details>
    </Card>
  );
}
