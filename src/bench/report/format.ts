import type { Machine, Report, Spread, Table, Verdict } from "./report.js";

export type Cell = Table["rows"][number][number];

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const FOUR_DIGITS = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 4, maximumSignificantDigits: 4 });

/** Three digits, but four just below 1, where recalls lie. */
export function formatNumber(value: number): string {
  if (Number.isInteger(value) || Math.abs(value) >= 100) return WHOLE.format(value);
  return (value > 0.9 && value < 1 ? FOUR_DIGITS : THREE_DIGITS).format(value);
}

export function asSpread(value: number | Spread): Spread {
  return typeof value === "number" ? { median: value, low: value, high: value } : value;
}

/** The figure, and the range of its passes if they differ. JSON has no NaN, so that is as unmeasured as null. */
export function cellParts(cell: Cell): [text: string, range?: string] {
  if (typeof cell === "string") return [cell];
  if (cell === null || !Number.isFinite(asSpread(cell).median)) return ["–"];
  const { median, low, high } = asSpread(cell);
  const [from, to] = [formatNumber(low), formatNumber(high)];
  return from === to ? [formatNumber(median)] : [formatNumber(median), `(${from} to ${to})`];
}

export const cellText = (cell: Cell): string => cellParts(cell).join(" ");

export function isNumeric({ rows }: Table, column: number): boolean {
  return rows.some((row) => row[column] !== null && typeof row[column] !== "string");
}

export type Outcome = "Met" | "Not met" | "Not measured";

export function outcomeOf({ measured, met }: Verdict): Outcome {
  if (measured === undefined) return "Not measured";
  return met ? "Met" : "Not met";
}

export function tallyOf(verdicts: readonly Verdict[]): string {
  const count = (outcome: Outcome): number => verdicts.filter((each) => outcomeOf(each) === outcome).length;
  return `${count("Met")} met, ${count("Not met")} not met, ${count("Not measured")} not measured`;
}

export function runLine({ profile, startedAt, machine }: Report): string {
  return `The ${profile} profile, started at ${startedAt}. ${machineLine(machine)}.`;
}

export function machineLine({ processor, cores, memoryBytes, system, node, kernels }: Machine): string {
  const memory = `${Math.round(memoryBytes / 2 ** 30)} GiB`;
  return `${processor}, ${cores} ${cores === 1 ? "core" : "cores"}, ${memory}, ${system}, Node ${node}, ${kernels} kernels`;
}
