import { expect, it } from "vitest";
import { Testbed } from "../../src/bench/processes/testbed.js";
import { PEER_LINEUPS, SERIES } from "../../src/bench/search/lineup.js";

it.each(["quick", "full"] as const)("gives faiss residual codes, as Serac has, in the %s profile", (profile) => {
  const rows = { path: "rows", count: 100_000, dimension: 384 };
  const dataset = { name: "", isSynthetic: true, metric: "cosine", rows, queries: rows, tuningQueries: rows } as const;
  const testbed = new Testbed({ scratch: "", cacheFolder: "", onProgress() {} });
  const { curves } = PEER_LINEUPS.faiss({ testbed, dataset, profile }).unfiltered.find(
    ({ name }) => name === SERIES.faissIvf,
  )!;
  const factories = curves.map(({ subject }) => subject.index!.options.factory);
  expect(factories).toEqual(expect.arrayContaining(["IVF512,PQ96x4fs,RFlat", "IVF512,PQ96x4fsr,RFlat"]));
});
