import type { Json } from "../base/json.js";
import { valueOf } from "../vectors/columns.js";
import { readTerm } from "../vectors/fields/readings.js";
import { batchesAt } from "../vectors/read-rows.js";
import type { Candidate } from "./candidate.js";
import { anyOf, not, oneOf, type Predicate, withKeys } from "./predicate.js";
import { narrow, type Selection } from "./selection.js";

/** At most `size` hits share a value of the field. A row that has no string, number or boolean there stands alone. */
export interface Grouping {
  readonly field: string;
  readonly size: number;
}

/** Gives the best of some rows, best first. Fewer than `count` means that there are no more. */
export type Finder = (selection: Selection, count: number) => Candidate[] | Promise<Candidate[]>;

/** Takes candidates in order, and tells which still have room in their group. */
export function groupQuota({ size }: Grouping): (candidate: Candidate) => boolean {
  const counts = new Map<string | undefined, number>();
  return ({ group }) => counts.set(group, (counts.get(group) ?? 0) + 1).get(group)! <= size;
}

/** However many near rows one group has, the next round leaves it out and so finds others. */
export async function findGrouped(
  find: Finder,
  first: Selection,
  count: number,
  grouping: Grouping,
): Promise<Candidate[]> {
  const hasRoom = groupQuota(grouping);
  const kept: Candidate[] = [];
  for (let selection = first; ;) {
    const asked = count + (count - kept.length);
    const found = await find(selection, asked);
    const fullValues: Json[] = [];
    let at = 0;
    const locations = found.map(({ location }) => location);
    for await (const rows of batchesAt(selection.view, locations, { metadata: true })) {
      for (const { key, metadata } of rows) {
        const value = valueOf(metadata, grouping.field) ?? null;
        const candidate = found[at++]!;
        candidate.group = typeof value === "object" ? `row ${key}` : `${typeof value} ${value}`;
        if (hasRoom(candidate)) kept.push(candidate);
        else fullValues.push(value);
      }
    }
    if (kept.length >= count || found.length < asked) return kept.slice(0, count);
    const seen = withKeys(locations.map(({ key }) => key));
    selection = await narrow(selection, not(anyOf([seen, ...withValues(grouping.field, fullValues)])));
  }
}

function withValues(field: string, values: readonly Json[]): Predicate[] {
  return (["string", "number", "boolean"] as const).flatMap((reading): Predicate[] => {
    const terms = values.flatMap((value) => readTerm(reading, value) ?? []);
    return terms.length > 0 ? [{ kind: "test", field, reading, scope: "value", condition: oneOf(terms) }] : [];
  });
}
