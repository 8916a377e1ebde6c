import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { idsIn } from "../tables/verdicts.js";
import type { Sighting, World } from "./workload.js";

interface State {
  /** The moments at which the table had these rows. */
  readonly from: number;
  readonly to: number;
  readonly ids: readonly number[];
}

/** The index is never behind an acknowledged sync, never goes back, and stands still once it is unlinked. */
export async function checkSightings({ table, sightings, isAtomic }: World) {
  const versions = await table.history.versionsOf(table.tableId);
  const states: State[] = [];
  for (const [i, version] of versions.entries())
    states.push({ from: version.at, to: versions[i + 1]?.at ?? Infinity, ids: await idsIn(version, table.rows) });

  /** After so many sightings, the earliest moment whose rows the index may still have. */
  const floors = [0];
  for (const sighting of sightings) {
    const from = Math.max(sighting.from, floors[sighting.after]);
    const possible = states.filter((state) => state.to > from && state.from <= sighting.to);
    if (!isAtomic) checkEachRow(sighting, possible);
    floors.push(Math.max(floors.at(-1)!, isAtomic ? findWhole(sighting, possible).from : 0));
  }
  const [first, ...later] = sightings.filter(({ isUnlinked }) => isUnlinked);
  for (const { ids } of later) assert.deepEqual(ids, first.ids, "a round wrote to the index after it was unlinked");
}

function findWhole({ ids }: Sighting, possible: readonly State[]) {
  const found = possible.find((state) => isDeepStrictEqual(state.ids, ids));
  return found ?? assert.fail(`the linked index had rows that the table did not have then: ${ids.join()}`);
}

/** A large round shows in part. */
function checkEachRow({ ids }: Sighting, possible: readonly State[]) {
  const isEver = (id: number) => possible.some((state) => state.ids.includes(id));
  const stale = ids.find((id) => !isEver(id));
  assert(stale === undefined, `the linked index had row ${stale}, which the table did not have then`);
  const lost = possible[0].ids.find((id) => !ids.includes(id) && possible.every((state) => state.ids.includes(id)));
  assert(lost === undefined, `the linked index lacked row ${lost}, which the table had all along`);
  if (possible.length === 1) assert.deepEqual(ids, possible[0].ids, "the linked index had a row twice");
}
