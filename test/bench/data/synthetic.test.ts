import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { measureHardness } from "../../../src/bench/data/hardness.js";
import { makeSynthetic } from "../../../src/bench/data/synthetic.js";
import { readAll, writeVectorFile } from "../../../src/bench/data/vector-file.js";
import { newFolder, randomVectors } from "./files.js";

describe("the synthetic data set", () => {
  it("is labelled, has unit length, starts the same at any size, and repeats no vector", async () => {
    const [small, large] = [await makeSynthetic(50, 24, newFolder()), await makeSynthetic(300, 24, newFolder())];
    expect(small).toMatchObject({ isSynthetic: true, metric: "cosine", rows: { count: 50, dimension: 24 } });
    expect(readAll(large.rows).slice(0, 50)).toEqual(readAll(small.rows));
    const all = [large.rows, large.tuningQueries, large.queries].flatMap(readAll);
    expect(new Set(all.map(String)).size).toBe(2300);
    expect(Math.max(...all.map((vector) => Math.abs(Math.hypot(...vector) - 1)))).toBeLessThan(1e-6);
  });

  it("takes fewer rows from a longer cached file, and never more from a shorter", async () => {
    const folder = newFolder();
    const { rows } = await makeSynthetic(100, 8, folder);
    expect((await makeSynthetic(40, 8, folder)).rows).toEqual({ ...rows, count: 40 });
    expect(readAll((await makeSynthetic(101, 8, folder)).rows)).toHaveLength(101);
  });
});

describe("the estimate of hardness", () => {
  it("finds the dimension of a cube inside a larger space, and less contrast in a cube of more", async () => {
    const folder = newFolder();
    const measure = async (axes: number) => {
      const write = (count: number, seed: number) =>
        writeVectorFile(join(folder, `${axes}-${seed}`), 16, [
          Float32Array.from(randomVectors(count, 16, seed).flatMap((vector) => [...vector.fill(0, axes)])),
        ]);
      const [rows, queries] = [await write(5000, 1), await write(30, 2)];
      return measureHardness(
        { name: "", isSynthetic: true, metric: "euclidean", rows, queries, tuningQueries: queries },
        30,
      );
    };
    const [flat, deep] = [await measure(2), await measure(4)];
    expect(flat.intrinsicDimension).toBeCloseTo(2, 0);
    expect(deep.intrinsicDimension).toBeCloseTo(4, 0);
    expect(deep.relativeContrast).toBeLessThan(flat.relativeContrast / 2);
  });
});
