// How to read the cells of a column, decided by all of them.
import { quote } from "../../base/errors.js";
import { type ColumnType, digitsOf } from "../../vectors/fields/column-types.js";
import type { DateOrder, DecimalMark, IngestOptions } from "../options.js";
import { badInput } from "../source.js";
import { type CellKind, type CellTally, cite, type Sighting } from "./cell-tally.js";
import type { CellFormat } from "./read-cell.js";

/** What holds for every column of an input. */
export interface Conventions extends Pick<IngestOptions, "decimal" | "dateOrder"> {
  /** The decimal marks that columns of numbers prove. */
  readonly provenMarks: ReadonlySet<DecimalMark>;
  readonly separators: ReadonlySet<string>;
  readonly warn: (message: string) => void;
}

export interface CellColumn {
  readonly name: string;
  readonly tally: CellTally;
  readonly declared?: ColumnType;
  /** Two keys must not become one, as 1.1 and 1.10 would. */
  readonly isKey: boolean;
}

export const AS_TEXT: CellFormat = { type: "string", decimal: "point", dateOrder: "dmy" };
const PLURALS = { number: "numbers", date: "dates", boolean: "booleans", array: "arrays" };

export function provenMarksOf(tallies: readonly CellTally[]): Set<DecimalMark> {
  const numeric = tallies.filter(({ kinds, doubtful }) => kinds.size === 1 && kinds.has("number") && !doubtful);
  return new Set(numeric.flatMap(({ decimals: { only } }) => (only.size === 1 ? [...only.keys()] : [])));
}

export function chooseFormat(column: CellColumn, conventions: Conventions): CellFormat {
  const { tally, declared } = column;
  const kind = declared ? kindOfType(declared) : inferKind(column, conventions);
  if (kind === "number") {
    const decimal = chooseMark(column, conventions);
    return { ...AS_TEXT, decimal, type: declared ?? (tally.hasFractionUnder(decimal) ? "double" : "long") };
  }
  if (kind === "date") {
    const dateOrder = chooseOrder(column, conventions);
    const decimal = tally.decimals.only.has("comma") ? "comma" : "point";
    return { ...AS_TEXT, dateOrder, decimal, type: declared ?? (tally.hasTime ? "timestamp" : "date") };
  }
  return { ...AS_TEXT, type: declared ?? (kind === "text" ? "string" : kind) };
}

/** "text" stands for every type that has but one spelling. */
function kindOfType(type: ColumnType): CellKind {
  if (type === "date" || type === "timestamp") return "date";
  return type === "long" || type === "double" || digitsOf(type) ? "number" : "text";
}

/** One cell that does not fit makes the column text, so that nothing is lost. */
function inferKind({ name, tally, isKey }: CellColumn, { decimal, warn }: Conventions): CellKind {
  const [commonest, second] = [...tally.kinds].sort(
    ([kind, a], [other, b]) => b.count - a.count || Number(kind === "text") - Number(other === "text"),
  );
  if (!commonest || commonest[0] === "text") return "text";
  const [kind] = commonest;
  if (isKey && (tally.hasNullSpelling || (kind === "number" ? !tally.hasOnlyWholeNumbers : kind !== "date"))) {
    return "text";
  }
  const { only } = tally.decimals;
  const otherMark = decimal ? only.get(decimal === "point" ? "comma" : "point") : [...only.values()][1];
  const misfit = second?.[1].first ?? tally.doubtful ?? otherMark;
  if (!misfit) return kind;
  // Leading zeros are the usual sign of a code, which nobody expects to be a number.
  if (!isKey && !(kind === "number" && !second && /^0\d/.test(misfit.text))) {
    const type = {
      number: "double",
      date: tally.hasTime ? "timestamp" : "date",
      boolean: "boolean",
      array: "list<string>",
    };
    warn(
      `column ${quote(name)} is kept as text because of ${cite(misfit)}; if it holds ${PLURALS[kind]}, ` +
        `${second ? "mend that cell or " : ""}give --column ${quote(`${name}:${type[kind]}`)}`,
    );
  }
  return "text";
}

function chooseMark({ name, tally }: CellColumn, { decimal, provenMarks, separators }: Conventions): DecimalMark {
  if (decimal) return decimal;
  const { only, ambiguous } = tally.decimals;
  const fail = ({ text, place }: Sighting, problem: string): never => {
    throw badInput(place, `${quote(text)} ${problem}; give --decimal point or --decimal comma`, name);
  };
  const comma = only.get("comma");
  // Beside numbers with a point, "1,2" may as well be a list.
  if (comma && (only.has("point") || provenMarks.has("point"))) {
    fail(comma, "has a decimal comma or thousands points, but other numbers have a decimal point");
  }
  if (comma) return "comma";
  if (only.has("point") || !ambiguous) return "point";
  if (provenMarks.size === 1) return [...provenMarks][0]!;
  // 1.234 is how every program writes a fraction, but semicolons are the sign of a country that has decimal commas.
  if (provenMarks.size === 0 && ambiguous.text.includes(".") && !separators.has(";")) return "point";
  return fail(ambiguous, "may have a decimal mark or a thousands separator, and no other number tells");
}

function chooseOrder({ name, tally }: CellColumn, { dateOrder }: Conventions): DateOrder {
  const { only, ambiguous } = tally.dateOrders;
  const [first, second] = only;
  const against = dateOrder ? only.get(dateOrder === "dmy" ? "mdy" : "dmy") : second?.[1];
  if (against) {
    const other = dateOrder ? `--date-order ${dateOrder} says` : cite(first![1]);
    const advice = `write the dates in one way, or keep them as text with --column ${quote(`${name}:string`)}`;
    const problem = `${quote(against.text)} has its day and month in another order than ${other}`;
    throw badInput(against.place, `${problem}; ${advice}`, name);
  }
  const order = dateOrder ?? first?.[0];
  if (order || !ambiguous) return order ?? "dmy";
  throw badInput(
    ambiguous.place,
    `${quote(ambiguous.text)} may have its day or its month first, and no date in the column tells; give --date-order dmy or --date-order mdy`,
    name,
  );
}
