import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { writeParquet } from "../../src/tables/parquet/write-parquet.js";
import { readPositionDeletes, writePositionDeletes } from "../../src/tables/position-deletes.js";
import { KEY } from "./test-table.js";

const PATH = `s3://bucket/${"deep/".repeat(30)}data/file.parquet`;

describe("a position delete file", () => {
  it("gives back its positions", async () => {
    const positions = fc.uniqueArray(fc.nat(2 ** 32 - 1), { minLength: 1, maxLength: 600, size: "max" });
    const property = fc.asyncProperty(positions, async (unsorted) => {
      const sorted = Uint32Array.from(unsorted).sort();
      expect(await readPositionDeletes((await writePositionDeletes(PATH, sorted)).bytes)).toEqual(sorted);
    });
    await fc.assert(property, { seed: 3, numRuns: 40, examples: [[[0]], [[2 ** 32 - 1]]] });
  });

  it("has its data file's whole path as both bounds", async () => {
    const { metrics } = await writePositionDeletes(PATH, Uint32Array.of(1, 5));
    const path = new TextEncoder().encode(PATH);
    expect(metrics.recordCount).toBe(2);
    expect(metrics.columns[0]).toMatchObject({ fieldId: 2147483546, lowerBound: path, upperBound: path });
  });

  it("needs positions that ascend", async () => {
    await expect(writePositionDeletes(PATH, Uint32Array.of(4, 4))).rejects.toThrow("4 follows 4");
    await expect(writePositionDeletes(PATH, Uint32Array.of())).rejects.toMatchObject({ code: "invalid" });
  });

  it("is told apart from a data file and from a truncated one", async () => {
    const data = await writeParquet(1, [{ field: KEY, values: ["a"] }]);
    await expect(readPositionDeletes(data.bytes, "d/1")).rejects.toThrow('"d/1" is no position delete file');
    const { bytes } = await writePositionDeletes(PATH, Uint32Array.of(1));
    await expect(readPositionDeletes(bytes.subarray(0, -1))).rejects.toMatchObject({ code: "corrupt" });
  });
});
