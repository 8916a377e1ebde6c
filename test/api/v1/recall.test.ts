import { describe, expect, it } from "vitest";
import { seededRandom } from "../../../src/base/random.js";
import { nearestRows } from "../../support/brute-force.js";
import { api, failure, invalid, NAME, PATH } from "./fixtures.js";

const DIMENSION = 48;
const LOW_EFFORT = 0.001;

/** Noise has no clusters, so a search that hurries misses much. */
function noise(count: number, seed: number) {
  const random = seededRandom(seed);
  return Array.from({ length: count }, () => Array.from({ length: DIMENSION }, () => Math.fround(random() - 0.5)));
}

async function served(vectors: number[][], metric = "cosine") {
  const server = await api({ dimension: DIMENSION, metric });
  const rows = vectors.map((vector, at) => ({ key: `r${at}`, vector, metadata: { part: at % 4 } }));
  if (rows.length > 0) await server.engine.put(NAME, rows);
  await server.engine.flush(NAME);
  return { ...server, rows, recall: (request: object = {}) => server.post(`${PATH}/recall`, request) };
}

const meanOf = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
const shareFound = (found: string[], truth: { key: string }[]) =>
  truth.filter(({ key }) => found.includes(key)).length / truth.length;

describe("the recall of an index", () => {
  it.each(["cosine", "euclidean", "dot"])("is what brute force makes of the %s queries' hits", async (metric) => {
    const { engine, rows, keys, recall } = await served(noise(3000, 1), metric);
    // Unflushed rows, which replace some flushed ones, and deletes.
    noise(100, 2).forEach((vector, at) => (rows[at].vector = vector));
    await engine.put(NAME, rows.slice(0, 100));
    const deleted = rows.splice(2800).map(({ key }) => key);
    await engine.delete(NAME, deleted);
    const vectors = noise(20, 3);

    const figures = [];
    for (const [options, passing] of [
      [{}, rows],
      [{ effort: LOW_EFFORT }, rows],
      [{ effort: LOW_EFFORT, where: "part > :p", params: { p: 1 } }, rows.filter((row) => row.metadata.part > 1)],
    ] as const) {
      const shares = [];
      for (const vector of vectors)
        shares.push(shareFound(await keys({ vector, ...options }), nearestRows(metric, vector, passing, 10)));
      const mean = meanOf(shares);
      const variance = (meanOf(shares.map((share) => (share - mean) ** 2)) * 20) / 19;
      const { body } = await recall({ vectors, ...options });
      expect(body).toMatchObject({
        recall: expect.closeTo(mean, 9),
        standardError: expect.closeTo(Math.sqrt(variance / 20), 9),
        queries: 20,
        matchingRows: passing.length,
        exact: { vectorsRead: passing.length },
      });
      figures.push(body);
    }
    expect(figures[0].recall).toBeGreaterThan(0.9);
    expect(figures[1].recall).toBeLessThan(0.6);
    expect(figures[1].search.scannedRows).toBeLessThan(figures[0].search.scannedRows);
    expect(figures[1].search.vectorsRead).toBeLessThan(figures[0].search.vectorsRead);
  });

  it("leaves a drawn row out of its own search and truth, and draws by the seed", async () => {
    const { engine, rows, recall } = await served(noise(600, 4));
    const options = { effort: LOW_EFFORT, topK: 3 };
    const shares = [];
    for (const { key, vector } of rows) {
      const found = (await engine.query({ ...NAME, ...options, like: key })).hits.map((hit) => hit.key);
      shares.push(shareFound(found, nearestRows("cosine", vector, rows, 4).slice(1)));
    }
    expect(meanOf(shares)).toBeLessThan(0.9);
    expect((await recall({ ...options, samples: 1000 })).body).toMatchObject({
      recall: expect.closeTo(meanOf(shares), 9),
      queries: 600,
    });

    const { body } = await recall({ ...options, seed: 5 });
    expect(body.queries).toBe(100);
    expect(Math.abs(body.recall - meanOf(shares))).toBeLessThan(4 * body.standardError);
    expect((await recall({ ...options, seed: 5 })).body).toEqual(body);
    expect((await recall({ ...options, seed: 6 })).body).not.toEqual(body);
  });

  it("takes any of the rows that are equally near", async () => {
    const points = noise(3, 5);
    const { recall } = await served(Array.from({ length: 1500 }, (_, at) => points[at % 3]));
    expect((await recall({ samples: 30 })).body).toMatchObject({ recall: 1, standardError: 0 });
  });

  it("asks for no more rows than match, and gives one query no standard error", async () => {
    const { recall } = await served(noise(12, 6));
    const { body } = await recall({ filter: { part: 0 }, samples: 1 });
    expect(body).toMatchObject({ recall: 1, queries: 1, topK: 10, effort: 1, matchingRows: 3 });
    expect(body).not.toHaveProperty("standardError");
  });

  it("is refused with the cause when it cannot be measured", async () => {
    const { recall, post } = await served(noise(1, 7));
    const [vector] = noise(1, 8);
    for (const [request, message] of [
      [{}, "the only matching row is the query's own"],
      [{ where: "part = 9" }, "no row matches"],
      [{ samples: 1001 }, "samples must be a whole number from 1 to 1000, not 1001"],
      [{ samples: 1000, topK: 101 }, "ask for 101000 hits; the limit is 100000"],
      [{ topK: 0 }, "topK must be a whole number"],
      [{ effort: 0 }, "effort must be above 0"],
      [{ effort: "exact" }, '"effort" must be a number'],
      [{ seed: 0.5 }, "seed must be a whole number from 0 to 4294967295, not 0.5"],
      [{ vectors: [] }, "the number of vectors must be a whole number from 1 to 1000, not 0"],
      [{ vectors: [vector, [1, 2]] }, "vectors[1] has 2 dimensions"],
      [{ vectors: [vector], seed: 0 }, 'with "vectors", leave them out'],
      [{ sample: 5 }, 'unknown property "sample"'],
    ] as const)
      expect(await recall(request), message).toMatchObject(invalid(message));
    expect(await post("/indexes/shop/other/recall")).toMatchObject(failure(404, "not_found", "other"));
  });
});
