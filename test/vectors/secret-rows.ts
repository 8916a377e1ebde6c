// An index in which some rows carry a secret, in every place that a row can be.
import { expect } from "vitest";
import type { Engine } from "../../src/engine/engine.js";
import { parseSchema } from "../../src/vectors/fields/schema.js";
import type { IndexDefinition } from "../../src/vectors/root.js";
import type { RowInput } from "../../src/vectors/row.js";
import { definitionOf, DOCS, listEveryRow, putAndFlush } from "../engine/test-node.js";
import { findInStore } from "../support/stored-content.js";

export const PREFIX = "doc/7#";
/** The text sorts after every other value, so it is the maximum of each column that holds it. */
export const SECRET = { text: "zzsecret", term: "zzsecret", vector: [0.123, -45.678, 9.101, 1121.3] };
export const SETTINGS = { graphMinRows: 20, rowGroupRows: 16 };

export const PLAIN = definitionOf({ textField: "text" });
export const PARTITIONED: IndexDefinition = {
  ...PLAIN,
  schema: parseSchema(
    { columns: [{ name: "owner", type: "string" }], partitionBy: [{ column: "owner", transform: "identity" }] },
    "text",
  ),
};

export const secretRow = (chunk: number): RowInput => ({
  key: `${PREFIX}${chunk}`,
  vector: SECRET.vector,
  metadata: { text: `${SECRET.text} plans`, owner: SECRET.text, more: { nested: SECRET.text } },
});

export const plainRow = (key: string, n = 0) => ({
  key,
  vector: Float32Array.of(n, 1, 2, 3),
  metadata: { text: `common words ${n}`, owner: `team${n % 2}` },
});

/** Their keys lie on both sides of the prefix. */
export const plainRows = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, i) => plainRow(`doc/${from + i}`, from + i));

export async function createIndex(engine: Engine, definition = PLAIN) {
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, definition);
}

/** The rows that `hideSecrets` leaves. */
export const SURVIVORS = [...plainRows(0, 40), plainRow(`${PREFIX}1`)];

/** Leaves deleted or replaced secret rows in a merged segment with a graph, in a flushed one, under a tag and in the log. */
export async function hideSecrets(engine: Engine) {
  await putAndFlush(engine, plainRows(0, 10));
  await engine.createTag(DOCS, "before");
  await putAndFlush(engine, [...plainRows(10, 30), secretRow(0), secretRow(1)]);
  await engine.optimize(DOCS);
  await putAndFlush(engine, [...plainRows(30, 40), secretRow(2)]);
  await engine.createTag(DOCS, "during");
  await putAndFlush(engine, [plainRow(`${PREFIX}1`)]);
  await engine.put(DOCS, [secretRow(3)]);
  await engine.delete(DOCS, [`${PREFIX}0`, `${PREFIX}2`, `${PREFIX}3`]);
}

export async function expectRows(engine: Engine, rows: readonly RowInput[]) {
  const sorted = rows.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  expect(await listEveryRow(engine, { vector: true, metadata: true })).toEqual(sorted);
}

export async function expectNoSecret(engine: Engine) {
  expect(await findInStore(engine.parts.vectors.store, SECRET)).toEqual([]);
}
