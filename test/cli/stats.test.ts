import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { formatStats } from "../../src/cli/format-stats.js";
import { Service } from "../../src/engine/service.js";
import { testEngine, testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runSerac } from "./run-serac.js";

const NAME = { bucket: "shop", index: "notes" };

function stats(...args: string[]) {
  const env = { SERAC_CACHE_FOLDER: testFolder(), AWS_EC2_METADATA_DISABLED: "true" };
  return runSerac(["stats", ...args], { cwd: testFolder(), env });
}

it("a store and its server give the same figures, at the price asked for", async () => {
  const store = testFolder();
  const { engine, url } = await testServer({ store });
  const service = new Service(engine);
  await service.createIndex({ ...NAME, dimension: 2, textField: "text" });
  await service.upsert({ ...NAME, rows: [{ key: "a", text: "größe", vector: [1, 0] }] });
  await service.flush(NAME);

  const [direct, served] = await Promise.all([
    stats("--store", store, "--index", "shop/notes", "--price", "0.5", "--json"),
    stats("--endpoint", url, "--index", "shop/notes", "--price", ".5", "--json"),
  ]);
  expect(JSON.parse(direct.stdout)).toEqual(await service.stats({ ...NAME, price: 0.5 }));
  expect(served).toEqual({ ...direct, code: 0, stderr: "" });

  const { stdout } = await stats("--endpoint", url);
  expect(stdout).toContain("Index shop/notes: 1 row\nSource: 7 B of UTF-8 text in 1 row\nFactor: ");
  expect(stdout).toMatch(/\nTotal: [\d.]+ KiB, \$0\.0+\d+ a month\n/);
  expect(stdout).toContain(
    "$0.023 per GiB-month (S3 Standard in us-east-1, first 50 TB). Requests and transfer are not",
  );
});

it("a store that has only object buckets is measured", async () => {
  const store = testFolder();
  const { objects } = await testEngine({ store });
  await objects.buckets.create("papers");
  await objects.put({ bucket: "papers", key: "a", body: Buffer.alloc(2048) });
  const { stdout } = await stats("--store", store);
  expect(stdout).toMatch(/^Object bucket papers: 1 object, 0 noncurrent versions\n.*\n.*\ncurrent +2\.0 KiB/);
});

it("a bad price and a folder with no store are refused, and the folder stays empty", async () => {
  const store = testFolder();
  const [price, empty] = await Promise.all([stats("--price", "-1"), stats("--store", store)]);
  expect(price.stderr).toContain("Give dollars for a GiB-month");
  expect(empty.stderr).toContain("there is no Serac data");
  expect([price.code, empty.code]).not.toContain(0);
  expect(readdirSync(store)).toEqual([]);
});

it("an empty store and an empty index are printed with no factor", async () => {
  const service = new Service(await testEngine());
  const empty = formatStats(await service.stats({ price: 0 }));
  await service.createIndex({ ...NAME, dimension: 2 });
  for (const text of [empty, formatStats(await service.stats(NAME))]) {
    expect(text).toContain("Factor: none, since there are no source bytes");
    expect(text).not.toMatch(/NaN|Infinity|∞|null|undefined/);
  }
  expect(empty).toContain("Price: $0 per GiB-month. Requests");
});

it("the text says what the source is, and whether a factor includes the documents", async () => {
  const engine = await testEngine();
  const service = new Service(engine);
  await service.createIndex({ ...NAME, dimension: 2 });
  const put = async (origin: string) => {
    const metadata = { origin, size: 1024, chunk: 0, chunk_count: 1 };
    await service.upsert({ ...NAME, rows: [{ key: origin, vector: [1, 0], metadata }] });
    return formatStats(await service.stats(NAME));
  };
  expect(await put("file:///notes")).toMatch(
    /Source: 1\.0 KiB in 1 document, kept elsewhere\nFactor: [\d.]+ stored bytes per source byte without the documents themselves\n/,
  );
  await engine.objects.buckets.create("papers");
  await service.upsert({ ...NAME, rows: [{ key: "bare", vector: [0, 1] }] });
  const text = await put("papers");
  expect(text).toContain(
    "2.0 KiB in 2 documents, 1.0 KiB of it kept in this store's buckets; 8 B of float32 vectors in 1 row with no text",
  );
  expect(text).toMatch(/without the documents themselves, [\d.]+ with those in buckets\n/);
});
