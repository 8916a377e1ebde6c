import { describe, expect, it } from "vitest";
import type { CreateIndexRequest, UpsertRow } from "../../src/engine/operations.js";
import { Service } from "../../src/engine/service.js";
import { type EvalRequest, evaluate } from "../../src/eval/evaluate.js";
import { testEngine } from "../support/engines.js";
import { sharedTinyModel } from "../support/origins.js";

const modelFolder = sharedTinyModel();
const nameOf = (index: string) => ({ bucket: "test", index });

/** Keyword search ranks these in their order: each says "disk" less often than the one before. */
function ranked(...rows: Omit<UpsertRow, "text">[]): UpsertRow[] {
  return rows.map((row, at) => ({ ...row, text: "disk ".repeat(rows.length - at) + "other ".repeat(at) }));
}

async function setUp(indexes: Record<string, UpsertRow[]>, definition?: Partial<CreateIndexRequest>) {
  const serac = new Service(await testEngine({ modelFolder }));
  for (const [index, rows] of Object.entries(indexes)) {
    await serac.createIndex({ ...nameOf(index), dimension: 2, textField: "text", ...definition });
    const withVectors = definition?.model ? rows : rows.map((row) => ({ ...row, vector: [1, 0] }));
    if (rows.length > 0) await serac.upsert({ ...nameOf(index), rows: withVectors });
  }
  return async (judgments: Record<string, number>[], request: Partial<EvalRequest> = {}) => {
    const warnings: string[] = [];
    const report = await evaluate(serac, {
      questions: judgments.map((grades, at) => ({
        id: `q${at}`,
        text: "disk",
        grades: new Map(Object.entries(grades)),
      })),
      indexes: Object.keys(indexes).map(nameOf),
      modes: ["keyword"],
      topK: 2,
      perQuestion: true,
      warn: (message) => void warnings.push(message),
      ...request,
    });
    return { ...report, warnings, rankings: report.results.map(({ questions }) => questions![0].ranking) };
  };
}

const chunk = (source: string, number: number) => ({ key: `${source}#${number}`, metadata: { source } });
const CHUNKS = ranked(chunk("a.md", 0), chunk("a.md", 1), chunk("a.md", 2), chunk("b.md", 0), chunk("c.md", 0));

describe("evaluate", () => {
  it("compares indexes, by each one's gap to the best on the same questions", async () => {
    const [a, b, c] = ["a", "b", "c"].map((key) => ({ key }));
    const run = await setUp({ worse: ranked(c, a, b), better: ranked(a, b, c) });
    const { results, warnings } = await run([{ a: 1 }, { b: 1 }]);
    const second = 1 / Math.log2(3);
    expect(results).toMatchObject([
      { index: "test/worse", ndcg: { mean: second / 2 }, recall: { mean: 0.5 }, mrr: { mean: 0.25 } },
      { index: "test/better", ndcg: { mean: (1 + second) / 2 }, recall: { mean: 1 }, mrr: { mean: 0.75 } },
    ]);
    const margin = expect.closeTo((12.706 * (2 * second - 1)) / 2);
    expect(results.map(({ ndcgGap }) => ndcgGap)).toEqual([{ mean: expect.closeTo(-0.5), margin }, undefined]);
    expect(warnings).toEqual([]);
  });

  it("counts a document's chunks once, so that k means k documents", async () => {
    const report = await (await setUp({ docs: CHUNKS }))([{ "b.md": 1 }]);
    expect(report).toMatchObject({ rankings: [["a.md", "b.md"]], indexes: [{ idField: "source", missing: [] }] });
    expect(report.results[0].mrr.mean).toBe(0.5);
  });

  it("judges by key where the ids are keys, though the rows have a source", async () => {
    const report = await (await setUp({ docs: CHUNKS }))([{ "a.md#1": 1 }]);
    expect(report).toMatchObject({ rankings: [["a.md#0", "a.md#1"]], indexes: [{ idField: "_key" }] });
  });

  it("takes a row with no source for a document, beside chunks", async () => {
    const run = await setUp({ docs: ranked(chunk("a.md", 0), chunk("a.md", 1), { key: "note" }) });
    expect(await run([{ "a.md": 1, note: 1 }])).toMatchObject({ rankings: [["a.md", "note"]], warnings: [] });
  });

  it("judges by a field that it is given, of numbers too", async () => {
    const field = 'the "doc" id';
    const run = await setUp({
      docs: ranked(...[7, 7, 8].map((id, at) => ({ key: `k${at}`, metadata: { [field]: id } }))),
    });
    const report = await run([{ 8: 1, x: 1 }], { idField: field });
    expect(report).toMatchObject({ rankings: [["7", "8"]], indexes: [{ missing: ["x"] }] });
    await expect(run([{ 8: 1 }], { idField: "doc" })).rejects.toThrow('no row of test/docs has a field "doc"');
  });

  it("judges by key under a strict schema that has no source", async () => {
    const schema = { columns: [{ name: "text", type: "string" }], strict: true };
    const run = await setUp({ docs: ranked({ key: "a" }) }, { schema });
    expect((await run([{ a: 1 }])).rankings).toEqual([["a"]]);
  });

  it("tells the relevant documents that the index lacks from those that the condition excludes", async () => {
    const selector = { where: "source <> :not -- a comment", params: { not: "a.md" } };
    const many = Object.fromEntries(Array.from({ length: 1200 }, (_, at) => [`gone-${at}`, 1]));
    const run = await setUp({ docs: CHUNKS });
    const report = await run([{ ...many, "a.md": 1, "b.md": 1, "irrelevant.md": 0 }], { selector });
    expect(report.rankings).toEqual([["b.md", "c.md"]]);
    expect(report.indexes).toMatchObject([{ missing: Object.keys(many), excluded: ["a.md"] }]);
    expect(report.results[0].recall.mean).toBe(1 / 1202);
    expect(report.warnings).toEqual([
      expect.stringMatching(
        /^1,200 of 1,202 relevant documents are not in test\/docs, .*: "gone-0", "gone-1", "gone-2", …$/,
      ),
      '1 of 1,202 relevant documents do not pass the condition in test/docs, and count as not found: "a.md"',
    ]);
  });

  it("refuses an index that has none of the relevant documents, and shows the ids that it has", async () => {
    await expect((await setUp({ docs: CHUNKS }))([{ a: 1 }])).rejects.toThrow(
      'such as "a": it has keys such as "a.md#0" and values of "source" such as "a.md"',
    );
    await expect((await setUp({ docs: [] }))([{ a: 1 }])).rejects.toThrow("test/docs has no rows");
  });

  it("skips the modes that need a model where there is none, but not a bad condition", async () => {
    const run = await setUp({ docs: CHUNKS });
    const { results, skipped } = await run([{ "a.md": 1 }], { modes: ["vector", "keyword", "hybrid"] });
    const reason = "test/docs has no model to embed the questions with";
    expect([results, skipped]).toMatchObject([
      [{ mode: "keyword" }],
      [
        { mode: "vector", reason },
        { mode: "hybrid", reason },
      ],
    ]);
    await expect(run([{ "a.md": 1 }], { modes: ["vector"] })).rejects.toThrow(`no mode applies: ${reason}`);
    await expect(run([{ "a.md": 1 }], { selector: { where: "source =" } })).rejects.toThrow(/position 9/);
  });

  it("measures every mode, and reranks the last", async () => {
    const rows = [...ranked({ key: "a" }), { key: "b", text: "a relevant note on a disk and on much else" }];
    const run = await setUp({ docs: rows }, { model: "all-MiniLM-L6-v2", dimension: undefined });
    const { results } = await run([{ b: 1 }], { modes: ["vector", "keyword", "hybrid"], rerank: true });
    expect(results.map(({ mode, reranked, mrr }) => [mode, reranked, mrr.mean])).toEqual([
      ["vector", false, 0.5],
      ["keyword", false, 0.5],
      ["hybrid", false, 0.5],
      ["hybrid", true, 1],
    ]);
  });
});
