import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Document, type DocumentInterface } from "@langchain/core/documents";
import { maximalMarginalRelevance } from "@langchain/core/utils/math";
import { describe, expect, it, vi } from "vitest";
import { type SeracFilter, SeracRetriever, SeracVectorStore } from "../../src/langchain/index.js";
import { runSerac } from "../cli/run-serac.js";
import { nearestRows } from "../support/brute-force.js";
import { testFolder } from "../support/engines.js";
import { tinyRerankScore } from "../support/tiny-model.js";
import { BACKENDS, hashEmbeddings, useBackend, vectorOf } from "./backends.js";

const ROWS = Array.from({ length: 60 }, (_, n) => {
  const [key, pageContent] = [`r${n}`, `row ${n}`];
  const metadata = { n, team: n % 3 === 0 ? "o'brien" : "other", where: n % 2 === 0 ? "Oslo" : "Rome" };
  return { key, id: key, pageContent, metadata, vector: vectorOf(pageContent) };
});

const NOTES = Object.entries({
  disk: "the disk is full and writes fail with ENOSPC",
  slow: "the disk is slow, which is relevant and again relevant",
  mail: "mail lands in spam, which is relevant",
  cert: "a certificate expired",
}).map(([id, pageContent]) => new Document({ id, pageContent }));

const idsOf = (documents: DocumentInterface[]) => documents.map(({ id }) => id);
const keysOf = (rows: { key: string }[]) => rows.map(({ key }) => key);

function expectFalling(scored: [DocumentInterface, number][]) {
  const scores = scored.map(([, score]) => score);
  expect(scores).toEqual([...new Set(scores)].sort((a, b) => b - a));
  expect(scores[0]).toBeLessThanOrEqual(1);
  expect(scores.at(-1)).toBeGreaterThanOrEqual(0);
}

describe.each(BACKENDS)("searching on the %s", (kind) => {
  const backend = useBackend(kind);
  const storeOfRows = (options = {}) =>
    SeracVectorStore.fromDocuments(ROWS, hashEmbeddings(), { ...backend.newIndex(), ...options });

  it.each([
    ["cosine", [1, 0.8, 0.5, 0]],
    ["euclidean", [1, 1 / 21, 1 / 3, 1 / 5]],
    ["dot", [0.75, 0.875, 0.5, 0.25]],
  ] as const)("orders by %s as brute force does, with scores that fall within 0 to 1", async (metric, known) => {
    const store = await storeOfRows({ metric });
    const scored = await store.similaritySearchWithScore("a question", ROWS.length);
    expect(scored.map(([{ id }]) => id)).toEqual(keysOf(nearestRows(metric, vectorOf("a question"), ROWS, Infinity)));
    expectFalling(scored);

    const plane = new SeracVectorStore(undefined, { ...backend.newIndex(), metric });
    const ids = await plane.addVectors(
      [
        [1, 0],
        [3, 4],
        [0, 1],
        [-1, 0],
      ],
      ROWS.slice(0, 4),
    );
    const scores = new Map((await plane.similaritySearchVectorWithScore([1, 0], 4)).map(([{ id }, s]) => [id, s]));
    expect(ids.map((id) => scores.get(id))).toEqual(known.map((score) => expect.closeTo(score, 5)));
  });

  it("takes S3 Vectors filters, SQL with parameters, and both at once", async () => {
    const store = await storeOfRows();
    const cases: [SeracFilter, (n: number) => boolean][] = [
      [{}, () => true],
      [{ $or: [{ n: { $lt: 5 } }, { team: "o'brien" }] }, (n) => n < 5 || n % 3 === 0],
      ["n BETWEEN 10 AND 12", (n) => n >= 10 && n <= 12],
      [{ where: "team = :team", params: { team: "o'brien" } }, (n) => n % 3 === 0],
      [{ where: "team = :team", params: { team: "x' OR 'a' = 'a" } }, () => false],
      [{ where: "n > 30", team: "other" }, (n) => n > 30 && n % 3 !== 0],
      [{ where: { $eq: "Oslo" } }, (n) => n % 2 === 0],
    ];
    for (const [filter, passes] of cases) {
      const passing = ROWS.filter(({ metadata }) => passes(metadata.n));
      const expected = keysOf(nearestRows("cosine", vectorOf("q"), passing, 7));
      expect(idsOf(await store.similaritySearch("q", 7, filter)), JSON.stringify(filter)).toEqual(expected);
    }
  });

  it("refuses a filter that it would have to ignore, and passes on the warning about a misspelt field", async () => {
    const onWarning = vi.fn();
    const store = await storeOfRows({ onWarning });
    for (const filter of [() => true, new Map([["n", 1]]), { team: undefined }, { where: undefined }, [], "n >"])
      await expect(store.similaritySearch("q", 4, filter)).rejects.toMatchObject({ code: "invalid" });
    expect(await store.similaritySearch("q", 4, { teem: "other" })).toEqual([]);
    expect(onWarning.mock.calls).toEqual([[expect.stringMatching(/"teem".*"team"/)]]);
  });

  it("refuses a condition that stands beside the filter's place, rather than select every row", async () => {
    const store = await storeOfRows();
    const stray = { ...backend.newIndex(), k: 1, ids: ["r1"], where: "n = 0" };
    const advice = "{ filter: { where, params } }";
    expect(() => new SeracVectorStore(undefined, stray)).toThrow("give it to a search");
    expect(() => new SeracRetriever(stray)).toThrow(advice);
    expect(() => store.asRetriever(stray)).toThrow(advice);
    await expect(store.maxMarginalRelevanceSearch("q", stray)).rejects.toThrow(advice);
    await expect(store.delete(stray)).rejects.toThrow(advice);
    for (const misplaced of [{ filters: { n: 0 } }, { searchKwargs: { filter: { n: 0 } } }]) {
      const options = { ...backend.newIndex(), ...Object(misplaced) };
      expect(() => new SeracRetriever(options)).toThrow(advice);
      expect(() => store.asRetriever(options)).toThrow(advice);
    }
  });

  it.each([
    { k: 5, fetchK: 30, lambda: 0.3 },
    { k: 5, fetchK: 8, lambda: 0 },
    { k: 4, fetchK: undefined, lambda: undefined },
  ])("picks what LangChain's own MMR picks, with %j", async ({ k, ...searchKwargs }) => {
    const store = await storeOfRows();
    const { fetchK = 20, lambda } = searchKwargs;
    const passing = ROWS.filter(({ metadata }) => metadata.team === "other");
    const nearest = keysOf(nearestRows("cosine", vectorOf("q"), passing, fetchK));
    const vectors = nearest.map((key) => ROWS.find((row) => row.key === key)!.vector);
    const expected = maximalMarginalRelevance(vectorOf("q"), vectors, lambda, k).map((at) => nearest[at]);
    expect(expected).not.toEqual(nearest.slice(0, k));
    const retriever = store.asRetriever({ k, filter: { team: "other" }, searchType: "mmr", searchKwargs });
    expect(idsOf(await retriever.invoke("q"))).toEqual(expected);
  });

  describe.each(["the caller's", "the server's"])("with %s embeddings", (whose) => {
    const embeddings = whose === "the caller's" ? hashEmbeddings() : undefined;

    it("gives scores that fall within 0 to 1 in every mode", async () => {
      const place = backend.newIndex();
      await SeracVectorStore.fromDocuments(NOTES, embeddings, place);
      const search = async (query: string, options: object) => {
        const scored = await new SeracVectorStore(embeddings, { ...place, ...options }).similaritySearchWithScore(
          query,
        );
        return { scored, ids: scored.map(([{ id }]) => id), best: scored[0][1] };
      };
      const query = NOTES[0].pageContent;
      for (const options of [{}, { mode: "hybrid" }, { mode: "hybrid", fusion: { method: "ranks" } }]) {
        const { scored, ids, best } = await search(query, options);
        expectFalling(scored);
        expect([ids.length, ids[0], best]).toEqual([4, "disk", expect.closeTo(1, 5)]);
      }

      embeddings?.embedQuery.mockClear();
      const byWords = await search("disk ENOSPC", { mode: "keyword" });
      expect(byWords.ids).toEqual(["disk", "slow"]);
      expectFalling(byWords.scored);
      expect(byWords.best).toBeLessThan(1);
      expect(embeddings?.embedQuery.mock.calls ?? []).toEqual([]);

      for (const mode of ["vector", "keyword", "hybrid"]) {
        const { scored } = await search("disk mail", { mode, rerank: true });
        const expected = [2, 1, 0].map((times) => expect.closeTo(tinyRerankScore(times), 5));
        expect(scored.slice(0, 3).map(([, score]) => score)).toEqual(expected);
      }
    });
  });

  it("warns of texts that the server's model read only in part, and has no embeddings to lend", async () => {
    const onWarning = vi.fn();
    const options = { ...backend.newIndex(), onWarning };
    const store = await SeracVectorStore.fromTexts(["word ".repeat(600), "short"], {}, undefined, options);
    expect(onWarning.mock.calls).toEqual([[expect.stringContaining("outran the model's window")]]);
    await expect(store.embeddings.embedQuery("a")).rejects.toThrow("Serac embeds for it");
  });

  it("reads an index that has no text field, by the name that another client gave its texts", async () => {
    const { serac, ...name } = backend.newIndex();
    await serac.createIndex({ ...name, dimension: 8 });
    await serac.upsert({
      ...name,
      rows: [{ key: "a", vector: vectorOf("a"), metadata: { _page_content: "a", n: 1 } }],
    });
    const options = { serac, ...name, textField: "_page_content" };
    const store = await SeracVectorStore.fromExistingIndex(hashEmbeddings(), options);
    expect(await store.similaritySearch("a")).toEqual([{ id: "a", pageContent: "a", metadata: { n: 1 } }]);
  });
});

describe("an index that serac ingest made", () => {
  const backend = useBackend("server");

  it("is searched and added to, in its own text field and with its own model", async () => {
    const cwd = testFolder();
    writeFileSync(
      join(cwd, "rows.csv"),
      "id,summary,opened\nt1,the disk is full,2026-01-06\nt2,mail is late,2026-02-01\n",
    );
    const flags = ["--index", "app/ingested", "--text", "summary", "--endpoint", backend.url];
    expect(await runSerac(["ingest", "rows.csv", ...flags], { cwd })).toMatchObject({ code: 0 });

    const options = { serac: backend.url, bucket: "app", index: "ingested" };
    const store = await SeracVectorStore.fromExistingIndex(undefined, options);
    const added = { id: "t3", pageContent: "the disk is slow", metadata: { opened: "2026-01-09" } };
    await store.addDocuments([added]);
    expect(await store.similaritySearch("full disk", 3, "opened < '2026-02-01'")).toEqual([
      { id: "t1", pageContent: "the disk is full", metadata: { id: "t1", opened: "2026-01-06" } },
      added,
    ]);
  });
});
