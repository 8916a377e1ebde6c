import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import { seededRandom } from "../../src/base/random.js";
import type { Report } from "../../src/bench/report/report.js";
import type { Result } from "../../src/bench/search/measure-series.js";
import { testServer } from "../support/servers.js";
import { runSerac, start } from "./run-serac.js";

const DIMENSION = 8;

/** A folder with `rows.fvecs` in it. */
function folderWithRows(count: number): string {
  const cwd = mkdtempSync(join(tmpdir(), "serac-bench-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  const values = Float32Array.from({ length: count * (DIMENSION + 1) }, seededRandom(1));
  for (let at = 0; at < values.length; at += DIMENSION + 1) new Int32Array(values.buffer)[at] = DIMENSION;
  writeFileSync(join(cwd, "rows.fvecs"), values);
  return cwd;
}

describe("serac bench", () => {
  it("measures Serac and an endpoint on a file, and leaves only the report", async () => {
    const [cwd, { url, client }] = [folderWithRows(200), await testServer()];
    const { code, stdout, stderr } = await runSerac(["bench", "rows.fvecs", "--endpoint", url], { cwd });
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/Writing 180 rows .* in a new vector bucket, serac-bench-/);
    expect(stdout).toContain("Speed at equal recall");
    expect((await client.listVectorBuckets({})).vectorBuckets).toEqual([]);

    const out = join(cwd, "serac-bench");
    expect(readdirSync(out).filter((name) => !name.endsWith(".svg"))).toEqual(["report.html", "report.json"]);
    const { sections }: Report = JSON.parse(readFileSync(join(out, "report.json"), "utf8"));
    expect(sections.map(({ id }) => id)).toEqual(["search-rows-fvecs", "filtered-rows-fvecs", "cost-rows-fvecs"]);
    const [unfiltered, filtered] = sections.map(({ data }) => data as Result[]);
    const endpoint = `Endpoint ${new URL(url).host}`;
    expect(unfiltered!.map(({ name }) => name)).toEqual([
      "Serac",
      "Serac, bounded staleness",
      "Serac, in use",
      endpoint,
    ]);
    expect(filtered!.map(({ name }) => name)).toEqual(["Serac", "Serac, in use", endpoint]);
    for (const { name, defaults } of [...unfiltered!, ...filtered!])
      expect(defaults!.recall, name).toBeGreaterThan(0.9);
    expect(unfiltered![0]!.defaults!.requests!.gets).toBeGreaterThanOrEqual(1);
    expect(sections[0]!.method.join()).toContain("unflushed: 18");
  });

  it.each(["SIGINT", "SIGHUP"] as const)("removes its bucket and its files on %s", async (signal) => {
    const [cwd, { url, client }] = [folderWithRows(200), await testServer()];
    const buckets = async (): Promise<unknown> => (await client.listVectorBuckets({})).vectorBuckets;
    const { child, code } = start(["bench", "rows.fvecs", "--endpoint", url], { cwd });
    await vi.waitFor(async () => expect(await buckets()).toHaveLength(1), { timeout: 120_000 });
    child.kill(signal);
    expect(await code).toBe(130);
    expect(await buckets()).toEqual([]);
    expect(readdirSync(cwd)).toEqual(["rows.fvecs"]);
  });

  it("removes a bucket whose making seemed to fail", async () => {
    const [cwd, { url, client, engine }] = [folderWithRows(200), await testServer()];
    const create = engine.buckets.create.bind(engine.buckets);
    vi.spyOn(engine.buckets, "create").mockImplementationOnce(async (...args) => {
      await create(...args);
      throw new SeracError("unavailable", "the reply was lost");
    });
    const { code, stderr } = await runSerac(["bench", "rows.fvecs", "--endpoint", url], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringContaining("failed to load the rows")]);
    expect((await client.listVectorBuckets({})).vectorBuckets).toEqual([]);
  });

  it("says what a peer needs when it cannot be installed", async () => {
    const cwd = folderWithRows(1200);
    const args = ["bench", "rows.fvecs", "--peers", "faiss", "--cache-folder", "cache"];
    const { code, stderr } = await runSerac(args, { cwd, env: { PATH: cwd } });
    expect(code).toBe(1);
    expect(stderr).toMatch(/error: faiss [\d.]+ could not be installed. It needs python3? with pip/);
    expect(existsSync(join(cwd, "serac-bench"))).toBe(false);
  });

  it.each([
    [["--peers", "hnswlib,annoy"], 2, "Give one or more of hnswlib,lancedb,faiss"],
    [["--queries", "rows.fvecs"], 2, "--queries needs a file of vectors"],
    [["rows.fvecs", "--metric", "dot", "--endpoint", "<url>"], 1, "S3 Vectors has no dot metric"],
  ])("refuses %j, and writes nothing", async (args, status, message) => {
    const [cwd, { url }] = [folderWithRows(200), await testServer()];
    const { code, stderr } = await runSerac(["bench", ...args.map((arg) => arg.replace("<url>", url))], { cwd });
    expect([code, stderr]).toEqual([status, expect.stringContaining(message)]);
    expect(readdirSync(cwd)).toEqual(["rows.fvecs"]);
  });
});
