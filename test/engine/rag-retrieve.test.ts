import { describe, expect, it, vi } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import { DEFAULT_MODEL } from "../../src/models/models.js";
import { dot } from "../models/similarity.js";
import { pdfOf } from "../support/documents.js";
import { tinyRerankScore } from "../support/tiny-model.js";
import { NOTES, ragServer, refusal, ROWS } from "./rag-fixtures.js";

const POOL = { ...NOTES, text: "was the database pool full" };
const OFF_TOPIC = { ...NOTES, text: "zebra quiz jukebox" };
const GUIDE = Array.from({ length: 30 }, (_, at) => `Step ${at} of the 🙂 glacier guide is to rope up.`).join("\n");

describe("retrieve", () => {
  it("gives the rows that pass `where` as numbered passages, with the plan", async () => {
    const { serac } = await ragServer();
    const reply = await serac.retrieve({ ...POOL, where: "customer = :c", params: { c: "acme" }, explain: true });
    expect(reply.passages.map(({ number, source }) => [number, source])).toEqual([
      [1, "pool"],
      [2, "disk"],
    ]);
    const { text } = ROWS[0];
    expect(reply.passages[0]).toMatchObject({ text, title: "Pool", startOffset: 0, endOffset: text.length });
    expect(reply.passages[0].metadata).toEqual({ customer: "acme" });
    expect(reply).toMatchObject({ relevant: true, plan: { mode: "hybrid", matchingRows: 2 } });
    expect(reply.tokens).toBe(reply.passages[0].tokens + reply.passages[1].tokens);
    expect((await serac.retrieve({ ...POOL, select: ["title"] })).passages[0].metadata).toEqual({ title: "Pool" });
  });

  it.each(["cosine", "euclidean", "dot"])("gives the cosine as the similarity under the %s metric", async (metric) => {
    const { serac, engine } = await ragServer({}, { metric });
    const { vectors } = await engine.models.embedder(DEFAULT_MODEL).embed([POOL.text, ROWS[0].text], "query");
    const { passages, relevance } = await serac.retrieve(POOL);
    expect(passages[0].similarity).toBeCloseTo(dot(vectors[0], vectors[1]), 4);
    expect(relevance).toMatchObject({ judgedBy: "similarity", best: passages[0].similarity });
  });

  it("merges a document's chunks into its very text, and tells source, version, page and offsets", async () => {
    const { serac } = await ragServer();
    const put = await serac.putDocument({ ...NOTES, source: "guide.txt", version: "v7", body: GUIDE, chunkSize: 64 });
    expect(put).toMatchObject({ chunks: expect.toSatisfy((chunks) => chunks > 5) });
    const ofGuide = { ...NOTES, text: "glacier", topK: 100, where: "source = 'guide.txt'" };
    expect((await serac.retrieve(ofGuide)).passages).toMatchObject([
      { text: GUIDE, source: "guide.txt", origin: "api:documents", version: "v7", endOffset: GUIDE.length },
    ]);
    const { tokens, passages } = await serac.retrieve({ ...ofGuide, maxTokens: 100 });
    expect(tokens).toSatisfy((count) => count > 50 && count <= 100);
    for (const { text, startOffset, endOffset } of passages) expect(text).toBe(GUIDE.slice(startOffset, endOffset));

    await serac.putDocument({ ...NOTES, source: "map.pdf", body: await pdfOf(["Moraine one.", "Moraine two."]) });
    const pages = await serac.retrieve({ ...NOTES, text: "moraine", mode: "keyword" });
    expect(pages.passages.map(({ page, text }) => `${page} ${text}`).sort()).toEqual([
      "1 Moraine one.",
      "2 Moraine two.",
    ]);
  });

  it("looks past copies of one text, and leaves out rows that have none", async () => {
    const { serac } = await ragServer();
    const copies = Array.from({ length: 12 }, (_, at) => ({ key: `copy${at}`, text: ROWS[0].text }));
    await serac.upsert({ ...NOTES, rows: [...copies, { key: "bare", vector: Array(384).fill(1) }] });
    const { passages, warnings } = await serac.retrieve({ ...POOL, topK: 4 });
    expect(passages.map(({ text }) => text).sort()).toEqual(ROWS.map(({ text }) => text).sort());
    expect(warnings).toEqual([expect.stringContaining("no text")]);
  });

  it("keeps its first hits if the copies behind them are too large to read", async () => {
    const { serac, engine } = await ragServer();
    await serac.upsert({ ...NOTES, rows: [{ key: "copy", text: ROWS[0].text }] });
    const query = engine.queryWithRoot.bind(engine);
    const spy = vi.spyOn(engine, "queryWithRoot");
    spy.mockImplementationOnce(query).mockRejectedValueOnce(new SeracError("invalid", "ask for fewer rows"));
    expect((await serac.retrieve({ ...POOL, topK: 2 })).passages).toMatchObject([{ text: ROWS[0].text }]);
    expect(spy).toHaveBeenCalledTimes(2);
  });

  it("calls nothing relevant by similarity, however high the fused score, unless a row has every word", async () => {
    const { serac } = await ragServer();
    const far = await serac.retrieve(OFF_TOPIC);
    expect(far).toMatchObject({ relevant: false, passages: { length: 3 } });
    expect(far.relevance!.best).toBeLessThan(far.relevance!.needed);
    expect(await serac.retrieve({ ...OFF_TOPIC, minRelevance: 0 })).toMatchObject({ relevant: true });
    expect(await serac.retrieve({ ...NOTES, text: "What does ENOSPC mean?", minRelevance: 0.99 })).toMatchObject({
      relevant: true,
    });
    expect(await serac.retrieve({ ...NOTES, text: "ENOSPC quiz", minRelevance: 0.99 })).toMatchObject({
      relevant: false,
    });
    expect(await serac.retrieve({ ...POOL, where: "false" })).toEqual({ passages: [], tokens: 0, relevant: false });
  });

  it("is not made relevant by a row that the budget left out", async () => {
    const { serac } = await ragServer();
    const request = { ...NOTES, text: "ENOSPC", vector: Array(384).fill(1), mode: "vector", minRelevance: 1 } as const;
    await serac.upsert({ ...NOTES, rows: [{ key: "near", text: "near", vector: request.vector.with(0, 0) }] });
    expect(await serac.retrieve(request)).toMatchObject({ relevant: true });
    expect(await serac.retrieve({ ...request, maxTokens: 1 })).toMatchObject({ relevant: false });
  });

  it("judges by the reranker if there is one, and not at all by keywords", async () => {
    const { serac } = await ragServer();
    const reranked = { ...OFF_TOPIC, rerank: true, minRelevance: 0.51 };
    expect(await serac.retrieve(reranked)).toMatchObject({ relevant: false, relevance: { judgedBy: "reranker" } });
    await serac.upsert({ ...NOTES, rows: [{ key: "marked", text: "relevant relevant" }] });
    const { relevant, passages } = await serac.retrieve(reranked);
    expect([relevant, passages[0].source, passages[0].score]).toEqual([
      true,
      "marked",
      expect.closeTo(tinyRerankScore(2)),
    ]);

    const byWords = { ...POOL, mode: "keyword" } as const;
    expect(await serac.retrieve(byWords)).not.toHaveProperty("relevance");
    await expect(serac.retrieve({ ...byWords, minRelevance: 0.5 })).rejects.toMatchObject(
      refusal("invalid", '"rerank"'),
    );
  });

  it("takes the caller's vector, and assumes no threshold for a model that it does not know", async () => {
    const { serac } = await ragServer();
    const own = { bucket: "shop", index: "own" };
    await serac.createIndex({ ...own, dimension: 2 });
    await serac.upsert({ ...own, rows: [{ key: "a", text: "north", vector: [0, 1] }] });
    const request = { ...own, text: "east", vector: [1, 0], mode: "vector" } as const;
    expect(await serac.retrieve(request)).toMatchObject({
      relevant: true,
      passages: [{ text: "north", similarity: 0 }],
    });
    expect(await serac.retrieve({ ...request, minRelevance: 0.2 })).toMatchObject({ relevant: false });
  });

  it("names what is wrong with a request", async () => {
    const { serac } = await ragServer();
    const faults = [{ topK: 501 }, { maxTokens: 0 }, { minRelevance: 2 }];
    for (const fault of faults)
      await expect(serac.retrieve({ ...POOL, ...fault })).rejects.toMatchObject(
        refusal("invalid", Object.keys(fault)[0]),
      );
    await expect(serac.retrieve({ ...NOTES, text: " " })).rejects.toMatchObject(refusal("invalid", "empty"));
  });
});

describe("reading a source", () => {
  it("gives a document's text whole, or in pages that never split a character", async () => {
    const { serac } = await ragServer();
    const guide = { ...NOTES, source: "it's a guide.txt" };
    await serac.putDocument({ ...guide, body: GUIDE, chunkSize: 64, tags: { team: "alps" } });
    expect(await serac.readSource(guide)).toMatchObject({ text: GUIDE, hasMore: false, metadata: { team: "alps" } });
    for (const maxCharacters of [GUIDE.indexOf("🙂") + 1, 500, GUIDE.length - 1, GUIDE.length]) {
      let text = "";
      for (let hasMore = true; hasMore;) {
        const page = await serac.readSource({ ...guide, startOffset: text.length, maxCharacters });
        expect([page.text.isWellFormed(), page.endOffset]).toEqual([true, (text += page.text).length]);
        hasMore = page.hasMore;
      }
      expect(text).toBe(GUIDE);
    }
    expect(await serac.readSource({ ...guide, startOffset: 9999 })).toMatchObject({ text: "", hasMore: false });
  });

  it("gives a row's text by its key, and nothing that the condition hides", async () => {
    const { serac } = await ragServer();
    const pool = { ...NOTES, source: "pool" };
    expect(await serac.readSource({ ...pool, startOffset: 4, maxCharacters: 8 })).toMatchObject({
      text: "database",
      hasMore: true,
    });
    const hidden = serac.readSource({ ...pool, where: "customer = :c OR false", params: { c: "globex" } });
    await expect(hidden).rejects.toMatchObject(refusal("not_found", '"pool"'));
    await expect(serac.readSource({ ...pool, where: "true) OR (true" })).rejects.toMatchObject({ code: "invalid" });
  });

  it("asks for the origin only if two have the name", async () => {
    const { serac } = await ragServer();
    for (const origin of ["x:one", "x:two"])
      await serac.putDocument({ ...NOTES, source: "a.txt", origin, body: origin });
    await expect(serac.readSource({ ...NOTES, source: "a.txt" })).rejects.toMatchObject(
      refusal("conflict", '"origin"'),
    );
    expect(await serac.readSource({ ...NOTES, source: "a.txt", origin: "x:two" })).toMatchObject({ text: "x:two" });
  });
});
