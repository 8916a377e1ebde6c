import { resolve } from "node:path";
import type { Field, Vector } from "apache-arrow";
import { quote, refuse } from "../../../base/errors.js";
import { arrowBatchesOf, checkGroups, readInThread } from "../../../ingest/columnar/parquet-file.js";
import { loadArrow } from "../../../tables/parquet/libraries.js";
import type { Container, Matrix } from "./container.js";
import { fromHalves } from "./numbers.js";

/** Only the chosen column is decoded, so the others may have any type. */
export async function openParquet(path: string): Promise<Container> {
  const { fields, count } = (await firstOf(
    readInThread(path, async function* (thread) {
      const { metadata, schema } = await thread.call("open", resolve(path));
      checkGroups(metadata, path);
      yield { fields: loadArrow().tableFromIPC(schema).schema.fields, count: Number(metadata.num_rows) };
    }),
  ))!;
  const lists = fields.filter(isListOfNumbers);
  // Lists of integers are token ids more often than vectors, so they count only in a file without lists of floats.
  const floats = lists.filter(({ type }) => loadArrow().DataType.isFloat(type.children[0].type));
  return {
    names: lists.map(({ name }) => name),
    likeliest: floats.length === 1 ? floats[0]!.name : undefined,
    open: (name) => matrixOf(path, name, count),
  };
}

function isListOfNumbers({ type }: Field): boolean {
  const { DataType } = loadArrow();
  if (!DataType.isList(type) && !DataType.isLargeList(type) && !DataType.isFixedSizeList(type)) return false;
  const element: unknown = type.children[0]?.type;
  return DataType.isFloat(element) || DataType.isInt(element);
}

async function matrixOf(path: string, column: string, count: number): Promise<Matrix> {
  const label = `${path}, column ${quote(column)},`;
  const cells = (): AsyncGenerator<(Vector | null)[]> =>
    readInThread(path, async function* (thread) {
      const { metadata } = await thread.call("open", resolve(path));
      for await (const batch of arrowBatchesOf(thread, metadata, [column])) yield [...batch.getChild(column)!];
    });
  const [first] = (await firstOf(cells())) ?? [];
  if (first === null) refuse(`${label} has no vector in row 0`);
  const dimension = first?.length ?? 0;

  async function* blocks(): AsyncGenerator<Float32Array> {
    let row = 0;
    for await (const batch of cells()) {
      const block = new Float32Array(batch.length * dimension);
      for (const [i, cell] of batch.entries()) {
        if (!cell) refuse(`${label} has no vector in row ${row}`);
        if (cell.length !== dimension)
          refuse(`${label} is ragged: row ${row} has ${cell.length} dimensions, and row 0 has ${dimension}`);
        if (cell.nullCount > 0) refuse(`${label} has a null among the values of row ${row}`);
        block.set(valuesOf(cell), i * dimension);
        row++;
      }
      yield block;
    }
  }
  return { label, count, dimension, blocks };
}

function valuesOf(cell: Vector): ArrayLike<number> {
  const stored: ArrayLike<number> | BigInt64Array | BigUint64Array = cell.toArray();
  if (stored instanceof BigInt64Array || stored instanceof BigUint64Array)
    return Array.from<bigint, number>(stored, Number);
  return stored instanceof Uint16Array && loadArrow().DataType.isFloat(cell.type) ? fromHalves(stored) : stored;
}

async function firstOf<T>(items: AsyncIterable<T>): Promise<T | undefined> {
  for await (const item of items) return item;
  return undefined;
}
