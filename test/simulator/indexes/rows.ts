// The rows and the conditions that the workload draws.
import { type Random, randomBelow, sampleBelow } from "../../../src/base/random.js";
import type { Selector } from "../../../src/query/selector.js";
import { parseSchema } from "../../../src/vectors/fields/schema.js";
import type { IndexDefinition } from "../../../src/vectors/root.js";
import { pick } from "../draw.js";

export interface ModelRow {
  key: string;
  vector: number[];
  metadata: { write: number; size: number; day: string; colour?: string; text?: string; security_label?: string };
}

export type Rows = ReadonlyMap<string, ModelRow>;

/** A selector beside its meaning. */
export interface Condition {
  readonly selector: Selector;
  passes(metadata: ModelRow["metadata"]): boolean;
}

export const KEY_COUNT = 120;
export const LABELS = ["legal", "sales"];
const COLOURS = ["red", "green", "blue"];
const WORDS = ["disk", "disks", "full", "slow", "network", "restart", "ERR_CONN_RESET", "quota"];

const PLAIN: IndexDefinition = { dimension: 4, metric: "euclidean", nonFilterableFields: [] };
/** It has more partitions than the simulation's `maxPartitions`, and leaves `write` undeclared. */
const SCHEMA = {
  columns: [
    { name: "colour", type: "string" },
    { name: "size", type: "long" },
    { name: "day", type: "date" },
  ],
  partitionBy: [
    { column: "day", transform: "month" },
    { column: "size", transform: "truncate[8]" },
  ],
};
export const DEFINITIONS = [PLAIN, { ...PLAIN, textField: "text", schema: parseSchema(SCHEMA, "text") }];

export const someKeys = (random: Random, most: number) =>
  Array.from(sampleBelow(random, KEY_COUNT, 1 + randomBelow(random, most)), (n) => `k${n}`);
/** Small whole numbers, so that distances are exact and often tie. */
export const someVector = (random: Random) => Array.from({ length: PLAIN.dimension }, () => randomBelow(random, 9) - 4);
export const someDay = (random: Random) => `2024-0${1 + randomBelow(random, 2)}-1${randomBelow(random, 10)}`;
export const someColour = (random: Random) => pick(random, COLOURS);
export const someText = (random: Random, most: number) =>
  Array.from({ length: 1 + randomBelow(random, most) }, () => pick(random, WORDS)).join(" ");

export function someRow(random: Random, key: string, write: number): ModelRow {
  const metadata = {
    write,
    size: randomBelow(random, 10),
    day: someDay(random),
    ...(random() < 0.75 && { colour: someColour(random) }),
    ...(random() < 0.6 && { security_label: pick(random, LABELS) }),
    ...(random() < 0.9 && { text: someText(random, 5) }),
  };
  return { key, vector: someVector(random), metadata };
}

export const select = (rows: Rows, { passes }: Condition) => [...rows.values()].filter((row) => passes(row.metadata));

export const EVERY_ROW: Condition = { selector: {}, passes: () => true };

/** Most have several predicates, since rows go missing where results are combined. */
export function someCondition(random: Random): Condition {
  const [colour, size, day] = [someColour(random), randomBelow(random, 10), someDay(random)];
  const [selector, passes] = pick<[Selector, Condition["passes"]]>(random, [
    [{ filter: { colour, size: { $gte: size } } }, (row) => row.colour === colour && row.size >= size],
    [
      { filter: { colour: { $ne: colour }, size: { $gt: 1, $lte: size } } },
      (row) => row.colour !== colour && row.size > 1 && row.size <= size,
    ],
    [
      { filter: { $or: [{ colour: { $exists: false } }, { size: { $in: [size, 3] } }] } },
      (row) => !row.colour || row.size === size || row.size === 3,
    ],
    [
      { where: `day >= DATE '${day}' AND size <= :size AND colour <> :colour`, params: { size, colour } },
      (row) => row.day >= day && row.size <= size && !!row.colour && row.colour !== colour,
    ],
    [
      { where: `day BETWEEN '2024-01-15' AND '${day}' AND (colour IS NULL OR size > ${size})` },
      (row) => row.day >= "2024-01-15" && row.day <= day && (!row.colour || row.size > size),
    ],
    [
      { where: `NOT (day > '${day}' OR colour LIKE '%e%n') AND write >= 0`, filter: { size: { $ne: size } } },
      (row) => row.day <= day && !!row.colour && row.colour !== "green" && row.size !== size,
    ],
    [{ where: `size IN (${size}, 9) OR day = '${day}'` }, (row) => [size, 9].includes(row.size) || row.day === day],
  ]);
  return { selector, passes };
}
