// What each writer does to its table, and the rows that must come of it, spelled as python/plain_rows.py does.
import type { JsonObject } from "../../../src/base/json.js";

export type Step =
  | { do: "create" | "evolve" }
  | { do: "append"; rows: JsonObject[] }
  | { do: "delete"; where: string }
  | { do: "tag"; name: string };

export const TAG = "early";

const ids = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i);

function earlyRow(id: number) {
  const unless = <T>(remainder: number, value: T) => (id % 13 === remainder ? null : value);
  return {
    id,
    n: unless(1, id % 10),
    name: unless(2, `café ${id} 🙂`),
    price: unless(3, `${id * 37 - 500}.${10 + id}`),
    opened: unless(4, `2026-0${1 + (id % 2)}-${10 + (id % 18)}`),
    seen: unless(5, `2026-03-01T10:00:${10 + (id % 50)}.${100001 + id * 10}Z`),
    ratio: unless(6, id / 4),
    digest: unless(7, `00ff${10 + id}`),
    tags: unless(8, ["a", null, "c"].slice(0, id % 4)),
    place: unless(9, { city: `city ${id % 3}`, zip: id % 5 === 0 ? null : id }),
    counts: unless(10, id % 3 === 0 ? [] : [["k", id]]),
    doomed: "gone",
  };
}

function evolved({ name, ...row }: ReturnType<typeof earlyRow>): JsonObject {
  const kept = Object.entries(row).filter(([column]) => column !== "doomed");
  return { ...Object.fromEntries(kept), title: name, note: null };
}

/** With values that only the widened columns can hold. */
const lateRow = (id: number) => ({ ...evolved(earlyRow(id)), n: 2 ** 40 + id, ratio: id / 10, note: `note ${id}` });

export const EARLY_STEPS: Step[] = [
  { do: "create" },
  ...[0, 15, 30].map((from): Step => ({ do: "append", rows: ids(from, from + 15).map(earlyRow) })),
  { do: "delete", where: "n = 3" },
  { do: "tag", name: TAG },
];
export const EARLY_ROWS = ids(0, 45)
  .map(earlyRow)
  .filter(({ n }) => n !== 3);

export const LATE_STEPS: Step[] = [
  { do: "evolve" },
  ...[45, 60].map((from): Step => ({ do: "append", rows: ids(from, from + 15).map(lateRow) })),
  { do: "delete", where: "id >= 40 AND id < 50" },
];
export const LATE_ROWS = [...EARLY_ROWS.map(evolved), ...ids(45, 75).map(lateRow)].filter(
  ({ id }: JsonObject) => Number(id) < 40 || Number(id) >= 50,
);

/** The last two let readers prune by each partition field. */
export const CONDITIONS: [where: string, holds: (row: JsonObject) => boolean][] = [
  ["id >= 0", () => true],
  ["id IN (7, 13, 44, 62)", ({ id }) => [7, 13, 44, 62].includes(Number(id))],
  ["opened >= '2026-02-01'", ({ opened }) => typeof opened === "string" && opened >= "2026-02-01"],
];
