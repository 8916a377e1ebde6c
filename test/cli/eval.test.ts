import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buildProgram } from "../../src/cli/program.js";
import { DocumentService } from "../../src/engine/document-service.js";
import { Service } from "../../src/engine/service.js";
import { testFolder } from "../support/engines.js";
import { manual, sharedTinyModel, writeTree } from "../support/origins.js";
import { testServer } from "../support/servers.js";
import { runSerac } from "./run-serac.js";

const modelFolder = sharedTinyModel();
const DOCUMENTS = { "a.md": manual("disks", "disks again", "disks once more"), "b.md": manual("disks or fans") };
const TEST_SET = {
  "queries.jsonl": '{"_id": "1", "text": "disks"}\n{"_id": "2", "text": "fans"}\n{"_id": "3", "text": "unjudged"}\n',
  "qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\tb.md\t1\n2\tb.md\t1\n",
};

/** test/chunks holds the documents in chunks, and test/own a row for each, with no model. */
async function workplace() {
  const store = join(testFolder(), "store");
  const { engine, url } = await testServer({ modelFolder, store });
  const own = { bucket: "test", index: "own" };
  await new Service(engine).createIndex({ ...own, dimension: 2, textField: "text" });
  for (const [source, text] of Object.entries(DOCUMENTS)) {
    const read = async function* () {
      yield Buffer.from(text);
    };
    await new DocumentService(engine).putDocument({ ...own, index: "chunks", source, size: text.length, read });
    await new Service(engine).upsert({ ...own, rows: [{ key: source, text, vector: [1, 0] }] });
  }
  const options = { cwd: writeTree(TEST_SET), env: { SERAC_CACHE_FOLDER: testFolder() } };
  return { store, url, run: (...args: string[]) => runSerac(["eval", ".", "--top-k", "2", ...args], options) };
}

describe("serac eval", () => {
  it("compares indexes through a server, and fails if a mode that was asked for does not apply", async () => {
    const { run, url, store } = await workplace();
    const { code, stdout, stderr } = await run("--index", "test/own", "--index", "test/chunks", "--endpoint", url);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^index +mode +nDCG@2 +gap to best +recall@2 +MRR@2 +p50 ms +p95 ms\n/);
    expect(stdout).toMatch(/\ntest\/chunks +keyword +0\.815 ±2\.345 .* 1\.000 ±0\.000 +0\.750 ±3\.17\d /);
    expect(stdout).toMatch(/\ntest\/own: 2 rows, judged by key\.\ntest\/chunks: 4 rows, \S+ judged by "source"\./);
    expect(stderr.split("\n")).toEqual([
      'warning: 1 of 3 questions have no judgment in qrels/test.tsv, and are left out: "3"',
      "warning: vector search is not measured: test/own has no model to embed the questions with",
      "warning: hybrid search is not measured: test/own has no model to embed the questions with",
      "",
    ]);

    const asked = ["--mode", "keyword,vector", "--samples", "1", "--json", "--per-question"];
    const partial = await run("--index", "test/own", "--store", store, ...asked);
    expect(partial.code).toBe(1);
    expect(JSON.parse(partial.stdout)).toMatchObject({
      results: [{ mode: "keyword", questions: [{ id: "1", mrr: 0.5, ranking: ["a.md", "b.md"] }] }],
      skipped: [{ index: "test/own", mode: "vector" }],
      warnings: { length: 2 },
    });
  });

  it.each([
    [["--queries", "q.jsonl"], "give a folder, or both"],
    [["set", "--queries", "q.jsonl", "--qrels", "r.tsv"], "give no folder"],
    [["set", "--qrels", "r.tsv", "--split", "dev"], "cannot be used with"],
    [["set", "--per-question"], "needs --json"],
    [["set", "--index", "test/own"], "each --index once"],
    [["set", "--mode", "fuzzy"], "one or more of vector,keyword,hybrid"],
  ])("refuses %j", async (args, message) => {
    const command = buildProgram().commands.find((each) => each.name() === "eval")!;
    command.configureOutput({ outputError: () => {} });
    await expect(command.parseAsync(["--index", "test/own", ...args], { from: "user" })).rejects.toThrow(message);
  });
});
