import { expect, it } from "vitest";
import { indexedNode } from "../test-service.js";
import { DOCS, testNode } from "../test-node.js";
import { bytesAt, checkedStats } from "./stored-sizes.js";

const bucket = "papers";

it("a bucket's bytes are its current objects, its noncurrent versions and the rest, at each stage", async () => {
  const engine = await testNode();
  const { objects } = engine;
  const put = (key: string, size: number) => objects.put({ bucket, key, body: Buffer.alloc(size, 1) });
  const measure = async () => (await checkedStats(engine)).buckets[0];

  await objects.buckets.create(bucket);
  expect(await measure()).toMatchObject({ state: "live", objects: 0, parts: { current: 0, noncurrent: 0 } });

  await put("a", 100_000);
  await put("a", 70_000);
  const replaced = await measure();
  expect(replaced).toMatchObject({ objects: 1, noncurrentVersions: 0, parts: { current: 70_000, noncurrent: 0 } });
  expect(replaced.parts.other).toBeGreaterThan(100_000);

  await objects.buckets.setVersioning(bucket, "enabled");
  await put("a", 500);
  await put("b", 40);
  await objects.delete({ bucket, key: "b" });
  const { uploadId } = await objects.uploads.create({ bucket, key: "c" });
  await objects.uploads.putPart({ bucket, key: "c", uploadId, partNumber: 1, body: Buffer.alloc(200_000) });
  const versioned = await measure();
  expect(versioned).toMatchObject({ objects: 1, noncurrentVersions: 2, parts: { current: 500, noncurrent: 70_040 } });
  expect(versioned.parts.other).toBeGreaterThan(300_000);
});

it("what a deleted bucket has left behind is still shown", async () => {
  const engine = await testNode();
  await engine.objects.buckets.create(bucket);
  await engine.objects.put({ bucket, key: "a", body: Buffer.alloc(1000) });
  await engine.objects.delete({ bucket, key: "a" });
  await engine.objects.buckets.delete(bucket);
  const { buckets, total } = await checkedStats(engine);
  expect(buckets).toMatchObject([{ state: "deleted", parts: { other: await bytesAt(engine, /^objects\/data\//) } }]);
  expect(total.factor).toBeNull();
});

it("the store's source has a bucket's document once, beside the sources that lie elsewhere", async () => {
  const engine = await indexedNode();
  await engine.objects.buckets.create(bucket);
  await engine.objects.put({ bucket, key: "indexed", body: Buffer.alloc(4000) });
  await engine.objects.put({ bucket, key: "not indexed", body: Buffer.alloc(900) });
  const chunk = (origin: string, size: number) => {
    return { key: origin, vector: [1, 2, 3, 4], metadata: { origin, size, chunk: 0, chunk_count: 1 } };
  };
  await engine.put(DOCS, [chunk(bucket, 4000), chunk("s3://elsewhere", 100)]);
  const { total } = await checkedStats(engine);
  expect(total).toMatchObject({
    sourceBytes: 5000,
    factor: (total.storedBytes - 4900) / 5000,
    factorWithDocuments: total.storedBytes / 5000,
  });
});
