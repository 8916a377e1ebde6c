import { createHash } from "node:crypto";
import { describe, expect, it, vi } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { DOCUMENT_LIMITS } from "../../src/ingest/documents/limits.js";
import { damagedPdf, docxOf, encryptedPdf, pdfOf, pngImage, scannedPdf } from "../support/documents.js";
import { testFolder } from "../support/engines.js";
import { findInStore } from "../support/stored-content.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { Bucket, expectRefusal, serverWithBucket } from "./s3/fixtures.js";

const POLICY = { vectorBucket: "search", index: "docs" };
const md5 = (bytes: Buffer | string, encoding: "hex" | "base64" = "hex") =>
  createHash("md5").update(bytes).digest(encoding);

/** The real extraction processes and the tiny model, on a folder. */
async function searchableBucket(background = true) {
  const served = await serverWithBucket({
    store: testFolder(),
    background,
    modelFolder: await writeTinyModel(testFolder()),
  });
  const call = async (method: string, path: string, body?: object) => {
    const response = await fetch(`${served.url}/v1${path}`, { method, body: JSON.stringify(body) });
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  };
  const onBucket = (method: string, path: string, body?: object) => call(method, `/buckets/${Bucket}${path}`, body);
  const settled = async (key?: string) =>
    (await onBucket("GET", `/status?${new URLSearchParams({ wait: "200", ...(key && { key }) })}`)).body;
  const search = async (text: string, where?: string) =>
    (await call("POST", "/query", { bucket: POLICY.vectorBucket, index: POLICY.index, text, where })).body.hits;
  return { ...served, call, onBucket, settled, search, policy: await onBucket("PUT", "/embedding-policy", POLICY) };
}

describe("a bucket with an embedding policy", () => {
  it("makes what the SDK puts searchable, through its retag, to its purge", async () => {
    const { s3, client, engine, onBucket, settled, search, notices } = await searchableBucket();
    const Key = "reports/q1 + q2 100% é?#.pdf";
    const Body = await pdfOf(["An opening page.", { heading: "Outage", text: "The zeppelin lost its mooring." }]);
    await s3.putObject({ Bucket, Key, Body, Metadata: { customer: "acme" }, Tagging: "stage=draft" });
    await s3.putObject({ Bucket, Key: "no-suffix", Body: docxOf(["A memo on kettles."]) });
    expect(await settled(Key)).toEqual({ key: Key, state: "indexed", chunks: 2 });
    const [hit] = await search("zeppelin mooring", "customer = 'acme' AND stage = 'draft'");
    expect(hit).toMatchObject({
      text: expect.stringContaining("zeppelin"),
      metadata: { source: Key, page: 2, heading: "Outage" },
    });
    expect(await settled()).toMatchObject({ state: "indexed", counts: { indexed: 2 } });
    expect((await search("kettles"))[0].metadata).toMatchObject({ source: "no-suffix", format: "docx" });

    await s3.putObjectTagging({ Bucket, Key, Tagging: { TagSet: [{ Key: "stage", Value: "final" }] } });
    await settled(Key);
    const { body: derived } = await onBucket(
      "GET",
      `/derived?${new URLSearchParams({ key: Key, content: "true", from: "1" })}`,
    );
    expect(derived).toMatchObject({
      indexes: [{ ...POLICY, role: "serving", chunkCount: 2, chunks: [{ key: hit.key }] }],
      kept: [],
    });
    const { vector } = derived.indexes[0].chunks[0];
    const names = { vectorBucketName: POLICY.vectorBucket, indexName: POLICY.index };
    const { vectors } = await client.queryVectors({
      ...names,
      topK: 1,
      queryVector: { float32: vector },
      filter: { stage: "final" },
    });
    expect(vectors).toMatchObject([{ key: hit.key }]);

    await engine.flush({ bucket: POLICY.vectorBucket, index: POLICY.index });
    const traces = () => findInStore(engine.parts.vectors.store, { text: "zeppelin", term: "zeppelin", vector });
    await s3.putObjectLegalHold({ Bucket, Key, LegalHold: { Status: "ON" } });
    expect(await onBucket("POST", "/purge", { keys: [Key] })).toMatchObject({ status: 409 });
    await expectRefusal(s3.deleteObject({ Bucket, Key }), "AccessDenied", 403);
    await s3.putObjectLegalHold({ Bucket, Key, LegalHold: { Status: "OFF" } });
    await settled(Key);
    expect(await traces()).not.toEqual([]);
    expect(await onBucket("POST", "/purge", { keys: [Key] })).toEqual({
      status: 200,
      body: { purged: 1, notFound: [], removedTags: [] },
    });
    await expectRefusal(s3.getObject({ Bucket, Key }), "NoSuchKey", 404);
    expect([await settled(), await traces(), notices]).toMatchObject([{ counts: { indexed: 1 } }, [], []]);
  });

  it("stores whole the files that it cannot index, says why, and indexes the rest", async () => {
    const { s3, onBucket, settled, search } = await searchableBucket();
    const files: [key: string, bytes: Buffer, state: string, cause: RegExp][] = [
      ["damaged.pdf", await damagedPdf(), "failed", /damaged/],
      ["empty.txt", Buffer.alloc(0), "skipped", /empty/],
      ["encrypted.pdf", await encryptedPdf(), "failed", /encrypted/],
      ["oversized.txt", Buffer.alloc(DOCUMENT_LIMITS.bytes + MIB, "words "), "skipped", /256 MiB/],
      ["picture", pngImage(), "skipped", /unsupported/],
      ["scanned.pdf", await scannedPdf(), "skipped", /scanned/],
    ];
    for (const [Key, Body] of files) await s3.putObject({ Bucket, Key, Body });
    await s3.putObject({ Bucket, Key: "fine.txt", Body: Buffer.from("\ufeffA café by the harbour.", "utf16le") });
    expect(await settled()).toEqual({ state: "failed", counts: { pending: 0, indexed: 1, skipped: 4, failed: 2 } });
    expect(await search("harbour")).toMatchObject([{ text: "A café by the harbour." }]);
    for (const wanted of ["failed", "skipped"]) {
      const objects = files.flatMap(([key, , state, cause]) =>
        state === wanted ? { key, state, reason: expect.stringMatching(cause) } : [],
      );
      expect((await onBucket("GET", `/${wanted}`)).body).toEqual({ objects });
    }
    for (const [Key, bytes] of files) {
      const hash = createHash("md5");
      for await (const part of (await s3.getObject({ Bucket, Key })).Body!.transformToWebStream()) hash.update(part);
      expect(hash.digest("hex")).toBe(md5(bytes));
    }
    expect((await onBucket("POST", "/retry")).body).toEqual({ queued: 2 });
  });

  it("keeps an object's chunks when a new body fails its checksum", async () => {
    const { s3, settled, search } = await searchableBucket();
    await s3.putObject({ Bucket, Key: "a.txt", Body: "the sound one" });
    await settled();
    await expectRefusal(
      s3.putObject({ Bucket, Key: "a.txt", Body: "garbled", ContentMD5: md5("other", "base64") }),
      "BadDigest",
      400,
    );
    expect(await settled()).toMatchObject({ state: "indexed" });
    expect(await search("garbled")).toMatchObject([{ text: "the sound one" }]);
  });
});

describe("the routes of a bucket", () => {
  it("set, show and end its policy", async () => {
    const { onBucket, policy } = await searchableBucket(false);
    const defaults = {
      model: "all-MiniLM-L6-v2",
      chunkSize: 254,
      chunkOverlap: 31,
      prefix: "",
      suffixes: [],
      excludeSuffixes: [],
    };
    expect(policy).toEqual({ status: 200, body: { ...POLICY, ...defaults } });
    expect(await onBucket("GET", "/embedding-policy")).toEqual(policy);
    expect(await onBucket("PUT", "/embedding-policy", policy.body)).toEqual(policy);
    expect(await onBucket("DELETE", "/embedding-policy")).toEqual({ status: 204 });
    expect(await onBucket("GET", "/status")).toMatchObject({ status: 404 });
  });

  it("name what is wrong with a request", async () => {
    const { call } = await searchableBucket(false);
    const cases: [method: string, path: string, body: object | undefined, status: number, words: string][] = [
      ["PUT", "docs/embedding-policy", { ...POLICY, chunksize: 100 }, 400, '"chunkSize"'],
      ["PUT", "docs/embedding-policy", { index: "docs" }, 400, '"vectorBucket" is missing'],
      ["PUT", "docs/embedding-policy", { ...POLICY, model: "http://127.0.0.1:1/v1" }, 400, "no model named"],
      ["PUT", "nowhere/embedding-policy", POLICY, 404, "nowhere"],
      ["GET", "docs/status?keys=a", undefined, 400, '"key"'],
      ["GET", "docs/status?key=a", undefined, 404, '"a"'],
      ["GET", "docs/status?key=a&key=b", undefined, 400, '"key" must be a string'],
      ["GET", "docs/status?wait=soon", undefined, 400, '"wait" must be a number'],
      ["GET", "docs/status?wait=301", undefined, 400, "0 to 300"],
      ["GET", "docs/failed?limit=0", undefined, 400, "1 to 1000"],
      ["GET", "docs/derived", undefined, 400, '"key" is missing'],
      ["POST", "docs/purge", { keys: [] }, 400, "1 to 1000"],
      ["POST", "docs/purge?key=a", { keys: ["b"] }, 400, "takes none"],
    ];
    for (const [method, path, body, status, words] of cases) {
      const error = { message: expect.stringContaining(words) };
      expect([path, await call(method, `/buckets/${path}`, body)]).toMatchObject([path, { status, body: { error } }]);
    }
  });

  it("answer a wait when its time is up, or the server stops", async () => {
    const { s3, server, engine, onBucket, settled } = await searchableBucket(false);
    await s3.putObject({ Bucket, Key: "a.txt", Body: "nobody works on this" });
    expect((await onBucket("GET", "/status?key=a.txt&wait=0.05")).body).toEqual({ key: "a.txt", state: "pending" });
    const asked = vi.spyOn(engine.policies, "bucketStatus");
    const waiting = settled("a.txt");
    await vi.waitFor(() => expect(asked).toHaveBeenCalled(), 60_000);
    await server.close();
    expect(await waiting).toMatchObject({ state: "pending" });
  });
});
