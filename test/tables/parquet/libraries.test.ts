import { createRequire } from "node:module";
import { describe, expect, it } from "vitest";
import { loadParquetWasm } from "../../../src/tables/parquet/libraries.js";
import { writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import { KEY, optional, VECTOR } from "../test-table.js";

// Taken once the whole layer has been imported, and before any test has run.
const loadedByImport = Object.keys(createRequire(import.meta.url).cache);

// A file of their own gives these tests a WASM memory with no free space in which a leak could hide.
describe("the Parquet writer's libraries", () => {
  it("are not loaded by importing the layer", () => {
    const isLibrary = (path: string) => /parquet-wasm|apache-arrow/.test(path);
    expect(loadedByImport.filter(isLibrary)).toEqual([]);
    loadParquetWasm();
    expect(Object.keys(createRequire(import.meta.url).cache).some(isLibrary)).toBe(true);
  });

  it("hold no more memory after thousands of files", async () => {
    const columns = [
      { field: KEY, values: ["a", "b"] },
      { field: VECTOR, values: { dimension: 4, floats: new Float32Array(8) } },
      { field: optional(4, "price", "decimal(38, 2)"), values: [1n, null] },
    ];
    async function memoryAfter(files: number): Promise<number> {
      for (let i = 0; i < files; i++) await writeParquet(2, columns, { rowGroupRows: 1 });
      return loadParquetWasm().wasmMemory().buffer.byteLength;
    }
    const warm = await memoryAfter(100);
    expect(await memoryAfter(2000)).toBe(warm);
  });
});
