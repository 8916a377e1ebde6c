// Each case is checked against its stated rows here, and against Spark's in the interop tests.
import type { NestedField } from "../../../src/tables/schema.js";
import { type BuiltTable, field, struct } from "./built-table.js";

export const ID = field(1, "id", "int");
const KEY = field(2, "key", "string");
const PART = field(3, "part", "int");
const SMALL = field(4, "small", "int");
const NESTED = field(5, "nested", struct(field(6, "other", "string"), field(7, "key", "long")));
export const FIELDS: NestedField[] = [ID, KEY, PART, SMALL, NESTED];

export interface DeleteCase {
  readonly name: string;
  build(table: BuiltTable): Promise<void>;
  /** The ids that are left. */
  readonly live: number[];
  readonly failsInSpark?: true;
}

export const DELETE_CASES: DeleteCase[] = [
  {
    name: "equality deletes spare the rows of their own commit and of later ones",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "a"],
          [2, "b"],
        ]),
      );
      await table.commit(await table.data([[3, "a"]]), await table.equalityDeletes([KEY], [["a"]]));
      await table.commit(await table.data([[4, "a"]]));
    },
    live: [2, 3, 4],
  },
  {
    name: "position deletes reach the rows of their own commit, and not those of a later one",
    async build(table) {
      const [first, later] = [await table.data([[1], [2], [3]]), await table.data([[4]])];
      await table.commit(
        first,
        await table.positionDeletes([
          [first, 1],
          [later, 0],
        ]),
      );
      await table.commit(later);
    },
    live: [1, 3, 4],
  },
  {
    name: "position deletes of a partition and of a file add up, and may repeat each other",
    async build(table) {
      const inOne = { partition: [1] };
      table.partitionBy([PART.id, "identity"]);
      const a = await table.data(
        [
          [1, "", 1],
          [2, "", 1],
          [3, "", 1],
        ],
        inOne,
      );
      const b = await table.data(
        [
          [4, "", 1],
          [5, "", 1],
        ],
        inOne,
      );
      await table.commit(a, b);
      await table.commit(
        await table.positionDeletes(
          [
            [a, 2],
            [b, 0],
          ],
          inOne,
        ),
      );
      const listed = { referenced_data_file: a.file.file_path };
      await table.commit(
        await table.positionDeletes(
          [
            [a, 0],
            [a, 2],
          ],
          { ...inOne, listed },
        ),
      );
    },
    live: [2, 5],
  },
  {
    name: "equality deletes keep to their partition and spec, unless they are unpartitioned",
    async build(table) {
      const rowsFrom = (id: number, part: number | null) => [
        [id, "a", part],
        [id + 1, "b", part],
        [id + 2, "c", part],
      ];
      const unpartitioned = await table.data(rowsFrom(1, 1));
      table.partitionBy([PART.id, "identity"]);
      const parts = [1, 2, null].map((part, i) => table.data(rowsFrom(4 + 3 * i, part), { partition: [part] }));
      await table.commit(unpartitioned, ...(await Promise.all(parts)));
      await table.commit(
        await table.equalityDeletes([KEY], [["a"]], { partition: [1] }),
        await table.equalityDeletes([KEY], [["b"]], { partition: [null] }),
        await table.equalityDeletes([KEY], [["c"]], { specId: 0 }),
      );
    },
    live: [1, 2, 5, 7, 8, 10],
  },
  {
    name: "equality deletes under a spec of void fields are global",
    async build(table) {
      table.partitionBy([PART.id, "identity"]);
      await table.commit(
        await table.data(
          [
            [1, "a", 1],
            [2, "b", 1],
          ],
          { partition: [1] },
        ),
      );
      table.partitionBy([PART.id, "void"]);
      await table.commit(await table.equalityDeletes([KEY], [["a"]]));
    },
    live: [2],
  },
  {
    name: "a null equals a null and no text, and every column must be equal",
    async build(table) {
      await table.commit(
        await table.data([
          [1, null, 1],
          [2, "null", 1],
          [3, "", 1],
          [4, null, 2],
          [5, "a", null],
        ]),
      );
      await table.commit(
        await table.equalityDeletes(
          [PART, KEY],
          [
            [1, null],
            [null, "a"],
          ],
        ),
      );
    },
    live: [2, 3, 4],
  },
  {
    name: "a delete file's other columns are not compared",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "a"],
          [2, "b"],
        ]),
      );
      await table.commit(await table.equalityDeletes([ID, KEY], [[9, "a"]], { listed: { equality_ids: [KEY.id] } }));
    },
    live: [2],
  },
  {
    name: "equality deletes match across a widened column, both ways",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "", 0, 10],
          [2, "", 0, 20],
          [3, "", 0, 30],
        ]),
      );
      await table.commit(await table.equalityDeletes([SMALL], [[10]]));
      const wide = { ...SMALL, type: "long" } as const;
      table.evolve([ID, KEY, PART, wide]);
      await table.commit(await table.equalityDeletes([wide], [[20n]]));
    },
    live: [3],
  },
  {
    name: "equality deletes still apply when their column is dropped",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "a"],
          [2, "b"],
        ]),
      );
      await table.commit(await table.equalityDeletes([KEY], [["a"]]));
      await table.evolve([ID]).commit(await table.data([[3]]));
    },
    live: [2, 3],
  },
  {
    name: "equality deletes still apply when their column is dropped, and one of its name is added",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "a"],
          [2, "b"],
        ]),
      );
      await table.commit(await table.equalityDeletes([KEY], [["a"]]));
      await table.evolve([ID, field(8, "key", "string")]).commit(await table.data([[3, "a"]]));
    },
    live: [2, 3],
    failsInSpark: true,
  },
  {
    name: "a column that was added later is null in the older files",
    async build(table) {
      const added = field(8, "added", "string");
      await table.commit(await table.data([[1]]));
      await table.evolve([ID, added]).commit(
        await table.data([
          [2, "x"],
          [3, null],
        ]),
      );
      await table.commit(await table.equalityDeletes([added], [[null]]));
    },
    live: [2],
  },
  {
    name: "equality deletes compare a field within a struct",
    async build(table) {
      await table.commit(
        await table.data([
          [1, "", 0, 0, ["x", 7n]],
          [2, "", 0, 0, ["y", 8n]],
        ]),
      );
      const key = field(5, "nested", struct(field(7, "key", "long")));
      await table.commit(await table.equalityDeletes([key], [[[7n]]], { listed: { equality_ids: [7] } }));
    },
    live: [2],
  },
  {
    name: "many equality delete files, of several lists of columns, all apply",
    async build(table) {
      await table.commit(await table.data(Array.from({ length: 8 }, (_, id) => [id, `k${id}`])));
      for (const id of [0, 2, 4]) {
        await table.commit(
          await table.equalityDeletes([ID], [[id]]),
          await table.equalityDeletes([KEY], [[`k${id + 1}`]]),
        );
      }
    },
    live: [6, 7],
  },
];
