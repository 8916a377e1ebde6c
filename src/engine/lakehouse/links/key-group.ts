// The rows of one key: from what the table has and what the index holds, to the least that must change. No I/O.
import type { Hashes } from "./row-maker.js";

/** A live row of a data file. */
export interface TableRow extends Hashes {
  readonly path: string;
  readonly position: number;
}

/** A row of the index. Its hashes are left out where the outcome does not depend on them. */
export interface HeldRow extends Partial<Hashes> {
  readonly slot: number;
}

export interface Difference {
  /** By ascending slot. */
  readonly staying: readonly HeldRow[];
  readonly leaving: readonly HeldRow[];
  readonly arriving: readonly TableRow[];
}

export interface Placement {
  readonly puts: readonly { readonly row: TableRow; readonly slot: number }[];
  readonly moves: readonly { readonly from: number; readonly to: number }[];
  readonly deletes: readonly number[];
}

/** Splits `rows` into those that one of `others` equals, each of which counts once, and the rest. */
export function pairOff<Row extends Partial<Hashes>>(
  rows: readonly Row[],
  others: readonly Partial<Hashes>[],
): { paired: Row[]; unpaired: Row[] } {
  if (rows.length === 0 || others.length === 0) return { paired: [], unpaired: [...rows] };
  const counts = new Map<string | undefined, number>();
  for (const { content } of others) counts.set(content, (counts.get(content) ?? 0) + 1);
  const [paired, unpaired]: [Row[], Row[]] = [[], []];
  for (const row of rows) {
    const count = counts.get(row.content) ?? 0;
    counts.set(row.content, Math.max(0, count - 1));
    (count > 0 ? paired : unpaired).push(row);
  }
  return { paired, unpaired };
}

/** For an index that equals the table as it was. Undefined if it lacks a row that it should hold. */
export function differenceByChange(
  held: readonly HeldRow[],
  removed: readonly TableRow[],
  added: readonly TableRow[],
): Difference | undefined {
  // Of equal rows the last go, so that none has to move.
  const { paired, unpaired } = pairOff(held.toReversed(), removed);
  if (paired.length < removed.length) return undefined;
  return { staying: unpaired.toReversed(), leaving: paired, arriving: added };
}

/** For an index that may hold anything under the key. */
export function differenceByWhole(held: readonly HeldRow[], wanted: readonly TableRow[]): Difference {
  const { paired, unpaired } = pairOff(held, wanted);
  return { staying: paired, leaving: unpaired, arriving: pairOff(wanted, held).unpaired };
}

/** Leaves the rows in slots 1 to their count. */
export function place({ staying, leaving, arriving }: Difference): Placement {
  const count = staying.length + arriving.length;
  const taken = new Set(staying.map(({ slot }) => slot));
  let free = 0;
  const nextFree = (): number => {
    while (taken.has(++free));
    return free;
  };
  const moves = staying.filter(({ slot }) => slot > count).map(({ slot }) => ({ from: slot, to: nextFree() }));
  const puts = arriving.map((row) => ({ row, slot: nextFree() }));
  return { puts, moves, deletes: [...staying, ...leaving].map(({ slot }) => slot).filter((slot) => slot > count) };
}
