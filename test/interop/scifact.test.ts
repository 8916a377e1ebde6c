import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type JudgedQuery, spaced } from "../../bench/datasets/collection.js";
import { findDataset } from "../../bench/datasets/find-dataset.js";
import { loadSciFact } from "../../bench/datasets/scifact.js";
import { CACHE_FOLDER } from "../../bench/paths.js";
import { OFF_TOPIC, plantIdentifiers } from "../../bench/relevance/identifiers.js";
import { scoreQueries } from "../../bench/relevance/ndcg.js";
import { mean } from "../../src/bench/report/spread.js";
import type { Engine } from "../../src/engine/engine.js";
import { openEngine } from "../../src/engine/open-engine.js";
import type { QueryRequest, UpsertRow } from "../../src/engine/operations.js";
import { Service } from "../../src/engine/service.js";
import { runSerac } from "../cli/run-serac.js";

const ROWS_PER_UPSERT = 500;
const scifact = loadSciFact();
const claims = scifact.querySets[0].queries;

let folder: string;
let engine: Engine;
let service: Service;

async function fill(index: string, rows: readonly UpsertRow[]) {
  for (let from = 0; from < rows.length; from += ROWS_PER_UPSERT)
    await service.upsert({ bucket: "papers", index, rows: rows.slice(from, from + ROWS_PER_UPSERT) });
  await service.optimize({ bucket: "papers", index });
}

async function ndcg(index: string, mode: QueryRequest["mode"], queries: readonly JudgedQuery[] = claims) {
  return mean(await scoreQueries(service, { bucket: "papers", index, mode }, queries));
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "serac-scifact-"));
  engine = await openEngine({ store: folder, cacheFolder: CACHE_FOLDER });
  service = new Service(engine);
});

afterAll(async () => {
  await engine?.close();
  if (folder) await rm(folder, { recursive: true, force: true });
});

describe("on all of SciFact", () => {
  it("serac eval finds keyword search within 0.015 of the nDCG@10 published for Lucene's BM25", async () => {
    await service.createIndex({ bucket: "papers", index: "whole", dimension: 2, textField: "text" });
    const rows = scifact.documents.map((document, i) => ({ ...document, vector: [1, i] }));
    await fill("whole", rows);
    const testSet = findDataset("scifact", ["queries.jsonl", "qrels.tsv"]);
    const args = [
      "eval",
      testSet,
      "--index",
      "papers/whole",
      "--store",
      folder,
      "--cache-folder",
      CACHE_FOLDER,
      "--json",
    ];
    const { questions, indexes, results } = JSON.parse((await runSerac(args, { cwd: tmpdir() })).stdout);
    expect([questions, indexes, results]).toMatchObject([300, [{ rows: 5183, missing: [] }], [{ mode: "keyword" }]]);
    expect(Math.abs(results[0].ndcg.mean - 0.679)).toBeLessThanOrEqual(0.015);
  });
});

// Embedding every abstract takes minutes. No figure is published for a part, so these guard what was measured on it.
describe("on the abstracts that some claim cites, and 500 others", () => {
  const isCited = ({ key }: { key: string }) => claims.some(({ relevant }) => relevant.has(key));
  const others = scifact.documents.filter((document) => !isCited(document));
  const documents = [...scifact.documents.filter(isCited), ...spaced(others, 500)];

  beforeAll(async () => {
    await service.createIndex({ bucket: "papers", index: "part" });
    await fill("part", documents);
  });

  it("vector search keeps its nDCG@10, and the default hybrid beats both of its sides", async () => {
    const [keyword, vector] = [await ndcg("part", "keyword"), await ndcg("part", "vector")];
    const hybrid = await ndcg("part", undefined);
    expect(vector).toBeGreaterThan(0.8);
    expect(hybrid).toBeGreaterThan(Math.max(keyword, vector) + 0.02);
  });

  describe("and some more that each hold an identifier", () => {
    const planted = plantIdentifiers({ ...scifact, documents });
    beforeAll(() => fill("part", planted.documents));

    it.each(planted.querySets.filter(({ name }) => name !== OFF_TOPIC))(
      "the default hybrid puts the one row first whose identifier is $name",
      async ({ queries }) => expect(await ndcg("part", undefined, queries)).toBe(1),
    );
  });
});
