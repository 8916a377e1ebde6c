import { toInteger } from "../../base/integers.js";
import type { Cell } from "../../tables/cell.js";
import { cellOf, type Columns, type FlatField } from "../../tables/json/flat-fields.js";
import type { Term } from "../../vectors/fields/readings.js";
import { termTestOf } from "../match-row.js";
import type { Predicate, Test } from "../predicate.js";
import { termReaderOf } from "./cell-terms.js";

export type RowTest = (columns: Columns, row: number) => boolean;

/** Compiles a predicate for batches that are read with `columnIds`. */
export function rowTestOf(
  predicate: Predicate,
  fieldOf: (test: Test) => FlatField,
  columnIds: readonly number[],
): RowTest {
  if (predicate.kind === "test") {
    const field = fieldOf(predicate);
    const at = columnIds.indexOf(field.columnId);
    const passes = cellTestOf(predicate, field);
    return (columns, row) => {
      const cell = cellOf(field, columns[at]![row]!);
      return cell !== null && passes(cell);
    };
  }
  if (predicate.kind === "not") {
    const inner = rowTestOf(predicate.operand, fieldOf, columnIds);
    return (columns, row) => !inner(columns, row);
  }
  const operands = predicate.operands.map((operand) => rowTestOf(operand, fieldOf, columnIds));
  const decisive = predicate.kind === "or";
  return (columns, row) => {
    for (const operand of operands) if (operand(columns, row) === decisive) return decisive;
    return !decisive;
  };
}

function cellTestOf({ reading, scope, condition }: Test, { type }: FlatField): (cell: Cell) => boolean {
  const isOfElements = reading !== "shape" && typeof type !== "string" && type.type === "list";
  if (scope === (isOfElements ? "value" : "element")) return () => false;
  const termOf = termReaderOf(isOfElements ? type.element : type, reading);
  const meets = condition.kind === "in" ? membershipTestOf(condition.terms) : termTestOf(condition);
  const passes = (cell: Cell): boolean => {
    const term = cell === null ? undefined : termOf(cell);
    return term !== undefined && meets(term);
  };
  // A list's cell is an array.
  return isOfElements ? (cell) => (cell as readonly Cell[]).some(passes) : passes;
}

/** Searches the terms where they lie, until that has cost as much as hashing them does. A short page never pays for that. */
function membershipTestOf(terms: readonly Term[]): (term: Term) => boolean {
  const search = termTestOf({ kind: "in", terms });
  let searchesLeft = terms.length / 16;
  let hashed: Set<Term> | undefined;
  return (term) => {
    if (!hashed && searchesLeft-- > 0) return search(term);
    return (hashed ??= new Set(terms.map((each) => (typeof each === "bigint" ? toInteger(each) : each)))).has(term);
  };
}
