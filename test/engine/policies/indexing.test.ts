import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { refuse, SeracError } from "../../../src/base/errors.js";
import { Service } from "../../../src/engine/service.js";
import { DOCS, definitionOf, failure } from "../test-node.js";
import { gate } from "../watched-store.js";
import { bucket, HOUR, POLICY, SECOND, testBucket } from "./test-bucket.js";

const outage = () => Promise.reject(new SeracError("unavailable", "the model is down"));

async function withPolicy() {
  const node = await testBucket();
  await node.setPolicy().then(() => node.settle());
  return node;
}

describe("an object in a bucket with a policy", () => {
  it("becomes chunks that say where they came from", async () => {
    const { engine, put, settle, status, clock, errors } = await withPolicy();
    const { version } = await put("a b/ü#1.txt", "first\nsecond", {
      metadata: [
        ["customer", "acme"],
        ["source", "crm"],
        ["team", "blue"],
        ["__proto__", "x"],
      ],
      tags: [
        ["team", "red"],
        ["Security-Label", "secret"],
      ],
    });
    const modified = new Date(clock.now()).toISOString();
    expect(await status(version.key)).toEqual({ key: version.key, state: "pending" });
    await settle();
    expect(await status(version.key)).toEqual({ key: version.key, state: "indexed", chunks: 2 });
    const { hits } = await engine.query({ ...DOCS, text: "second", where: "customer = 'acme' AND team = 'red'" });
    expect(hits[0].key).toBe("files/a b/ü#1.txt#1");
    expect({ ...hits[0].metadata, modified: new Date(String(hits[0].metadata.modified)).toISOString() }).toEqual({
      ...{
        source: version.key,
        origin: bucket,
        version: version.id,
        size: 12,
        modified,
        indexed_at: expect.any(String),
      },
      ...{ content_hash: createHash("sha256").update("first\nsecond").digest("hex"), format: "text" },
      ...{
        model: "small",
        chunking: "254/31",
        chunk: 1,
        chunk_count: 2,
        start_offset: 6,
        end_offset: 12,
        text: "second",
      },
      ...{ customer: "acme", meta_source: "crm", team: "red", meta_team: "blue", security_label: "secret" },
      ["__proto__"]: "x",
    });
    expect(errors).toEqual([]);
  });

  it.each([false, true])("is followed through an overwrite and a deletion (flushed: %s)", async (isFlushed) => {
    const { engine, objects, put, settle, status, small, expectIndexOf } = await withPolicy();
    await put("a", "one\ntwo\nthree");
    await put("a#0", "neighbour");
    await settle();
    if (isFlushed) await engine.flush(DOCS);
    small.calls.length = 0;
    await put("a", "three\nfour");
    await settle();
    await expectIndexOf({ a: "three\nfour", "a#0": "neighbour" });
    expect(small.calls).toEqual([["four"]]);

    await objects.delete({ bucket, key: "a" });
    expect(await status("a")).toMatchObject({ state: "pending" });
    expect(await status()).toMatchObject({ state: "pending", counts: { pending: 1, indexed: 1 } });
    await settle();
    await expectIndexOf({ "a#0": "neighbour" });
    await expect(status("a")).rejects.toMatchObject(failure("not_found"));
    expect(await status()).toEqual({ state: "indexed", counts: { pending: 0, indexed: 1, skipped: 0, failed: 0 } });
  });

  it("is retagged with no model at hand", async () => {
    const { engine, objects, put, settle, small } = await withPolicy();
    await put("a", "one\ntwo", {
      tags: [
        ["stage", "draft"],
        ["owner", "ops"],
      ],
    });
    await settle();
    small.before = outage;
    await objects.setTags({ bucket, key: "a" }, [["stage", "final"]]);
    await settle();
    expect(await engine.count({ ...DOCS, where: "stage = 'final' AND owner IS NULL" })).toMatchObject({ count: 2 });
  });

  it("is indexed in its current version", async () => {
    const { objects, put, settle, texts } = await withPolicy();
    await objects.buckets.setVersioning(bucket, "enabled");
    await put("a", "old");
    const { version } = await put("a", "new");
    const marker = await objects.delete({ bucket, key: "a" });
    expect(await settle().then(() => texts())).toEqual({});
    await objects.delete({ bucket, key: "a", versionId: marker.versionId });
    expect(await settle().then(() => texts())).toEqual({ a: ["new"] });
    await objects.delete({ bucket, key: "a", versionId: version.versionId });
    expect(await settle().then(() => texts())).toEqual({ a: ["old"] });
  });

  it("loses its chunks when it is replaced by one that cannot be indexed, and holds up no other", async () => {
    const { policies, put, settle, status, expectIndexOf } = await withPolicy();
    await Promise.all(["a", "b", "c"].map((key) => put(key, "text")));
    await settle();
    await Promise.all([put("a", "damaged"), put("b", ""), put("c", "damaged too"), put("d", "fine")]);
    await settle();
    await expectIndexOf({ d: "fine" });
    expect(await status()).toEqual({ state: "failed", counts: { pending: 0, indexed: 1, skipped: 1, failed: 2 } });
    expect(await policies.listSkipped({ bucket })).toEqual({
      objects: [{ key: "b", state: "skipped", reason: "empty" }],
    });
    const failed = (key: string) => [{ key, state: "failed", reason: "damaged" }];
    expect(await policies.listFailed({ bucket, limit: 1 })).toEqual({ objects: failed("a"), next: "a" });
    expect(await policies.listFailed({ bucket, after: "a" })).toEqual({ objects: failed("c") });
  });

  it("loses its chunks when it expires", async () => {
    const { objects, put, settle, texts } = await withPolicy();
    await objects.buckets.setLifecycle(bucket, [
      { enabled: true, filter: { prefix: "tmp/" }, expiration: { days: 1 } },
    ]);
    await Promise.all([put("tmp/a", "goes"), put("tmp/held", "held", { legalHold: true }), put("b", "stays")]);
    expect(Object.keys(await settle().then(() => texts()))).toHaveLength(3);
    await settle(49 * HOUR);
    expect(await texts()).toEqual({ b: ["stays"], "tmp/held": ["held"] });
  });

  it("loses its chunks when it goes together with its bucket", async () => {
    const { objects, policies, put, settle, texts } = await withPolicy();
    await put("a", "text").then(() => settle());
    await objects.delete({ bucket, key: "a" });
    await objects.buckets.delete(bucket);
    await objects.buckets.create(bucket);
    await put("b", "no policy");
    expect(await settle().then(() => texts())).toEqual({});
    await expect(policies.getEmbeddingPolicy({ bucket })).rejects.toMatchObject(
      failure("not_found", "no embedding policy"),
    );
  });
});

describe("the queue", () => {
  it("is taken up by the next process", async () => {
    const { engine, put, settle, small, startNode } = await withPolicy();
    small.before = () => new Promise(() => {});
    await put("a", "survives").then(() => settle());
    await engine.close();
    const next = await startNode();
    await next.engine.resume();
    await next.settle();
    await next.expectIndexOf({ a: "survives" });
  });

  it("is left to a node that makes progress, and taken over once that has died", async () => {
    const { engine, put, settle, small, startNode } = await withPolicy();
    const other = await startNode();
    other.policies.standBy();
    small.before = (texts) => texts.includes("stalls") && new Promise(() => {});
    await put("a", "stalls");
    for (let i = 0; i < 6; i++) await put("b", "goes on").then(() => settle(20 * SECOND));
    expect(other.small.calls).toEqual([]);
    await engine.close();
    await settle(65 * SECOND);
    await other.expectIndexOf({ a: "stalls", b: "goes on" });
  });

  it.each(["overwritten", "deleted"])("keeps a slow node from bringing back an object that was %s", async (what) => {
    const slow = await withPolicy();
    const fast = await slow.startNode();
    // The slow node has checked that its version is current, and its entry is on the way.
    const { open, opened } = gate();
    let held = 0;
    slow.store.before = (operation, key) => operation === "putIf" && /^vectors.*log$/.test(key) && !held++ && opened;
    await slow.put("a", "stale\nchunks").then(() => slow.settle());
    expect(held).toBe(1);
    await (what === "deleted" ? fast.objects.delete({ bucket, key: "a" }) : fast.put("a", "fresh"));
    await fast.settle();
    open();
    await slow.settle();
    await slow.expectIndexOf(what === "deleted" ? {} : { a: "fresh" });
  });

  it("backs off through an outage, and says why", async () => {
    const { put, settle, status, small, expectIndexOf, errors } = await withPolicy();
    let attempts = 0;
    small.before = () => (attempts++, outage());
    await put("a", "text").then(() => settle(60 * SECOND));
    expect(attempts).toBeGreaterThanOrEqual(6);
    expect(attempts).toBeLessThanOrEqual(7);
    expect(await status("a")).toEqual({ key: "a", state: "pending", reason: "the model is down", attempts });
    expect(await status()).toMatchObject({ state: "pending", reason: "the model is down" });
    expect(errors).toMatchObject([{ message: "the model is down" }]);
    small.before = () => {};
    await settle(120 * SECOND);
    await expectIndexOf({ a: "text" });
  });

  it("gives up after an hour, leaves no outdated chunk, and tries again when asked", async () => {
    const { policies, put, settle, status, small, texts } = await withPolicy();
    await put("a", "old").then(() => settle());
    small.before = outage;
    await put("a", "new").then(() => settle(HOUR));
    expect(await status("a")).toMatchObject({ state: "pending" });
    await settle(HOUR);
    expect(await status("a")).toEqual({ key: "a", state: "failed", reason: "the model is down", attempts: 15 });
    expect(await texts()).toEqual({});
    await put("b", "waits").then(() => settle(HOUR / 2));
    small.before = () => {};
    expect(await policies.retry({ bucket })).toEqual({ queued: 2 });
    expect(await settle().then(() => texts())).toEqual({ a: ["new"], b: ["waits"] });
  });

  it("deletes, retags and serves another model while one model stalls", async () => {
    const { engine, objects, policies, put, settle, small, texts } = await withPolicy();
    await Promise.all([put("goes", "text"), put("tagged", "text")]).then(() => settle());
    small.before = () => new Promise(() => {});
    await Promise.all(Array.from({ length: 300 }, (_, i) => put(`stalled-${i}`, `text ${i}`))).then(() => settle());
    await objects.delete({ bucket, key: "goes" });
    await objects.setTags({ bucket, key: "tagged" }, [["security-label", "secret"]]);
    await objects.buckets.create("other");
    await policies.setEmbeddingPolicy({ ...POLICY, bucket: "other", index: "other", model: "large" });
    await put("a", "elsewhere", { bucket: "other" }).then(() => settle());
    expect([await texts(), await texts({ ...DOCS, index: "other" })]).toEqual([
      { tagged: ["text"] },
      { a: ["elsewhere"] },
    ]);
    expect(await engine.count({ ...DOCS, where: "security_label = 'secret'" })).toMatchObject({ count: 1 });
  });

  it("takes a ticket again whose end it could not record, while other jobs run", async () => {
    const { store, put, settle, small, status } = await withPolicy();
    small.before = (texts) => texts.includes("stalls") && new Promise(() => {});
    await put("stalled", "stalls").then(() => settle());
    await put("a", "text");
    store.before = (operation, key) => operation === "putIf" && key.startsWith("objects/") && outage();
    await settle(SECOND);
    store.before = () => {};
    expect(await status("a")).toMatchObject({ state: "pending" });
    await settle();
    expect(await status("a")).toMatchObject({ state: "indexed" });
  });

  it("embeds no text twice for an object that changes faster than it is embedded", async () => {
    const { clock, put, settle, small, expectIndexOf } = await withPolicy();
    small.before = () => new Promise<void>((resolve) => clock.schedule(SECOND, resolve));
    const lines = Array.from({ length: 200 }, (_, i) => `line ${i}`);
    for (let round = 0; round < 4; round++) {
      lines.push(`appended ${round}`);
      await put("log", lines.join("\n")).then(() => settle(10 * SECOND));
    }
    await expectIndexOf({ log: lines.join("\n") });
    // The calls that are in flight at a change may be repeated.
    expect(small.calls.flat().length).toBeLessThan(lines.length + 4 * 8);
  });

  it("waits for a model that is defined in another way to be put right", async () => {
    const { put, settle, status, small, expectIndexOf } = await withPolicy();
    small.fingerprint = "other weights";
    await put("a", "text").then(() => settle());
    expect(await status("a")).toMatchObject({ state: "pending", reason: expect.stringContaining("not defined as") });
    small.fingerprint = "small";
    await settle(60 * SECOND);
    await expectIndexOf({ a: "text" });
  });

  it("fails at once an object whose text the model refuses", async () => {
    const { put, settle, status, small } = await withPolicy();
    small.before = (texts) => texts.includes("bad") && refuse("it will not take that");
    await Promise.all([put("a", "good"), put("b", "bad"), put("c", "fine")]).then(() => settle());
    expect(await status("b")).toMatchObject({ state: "failed", reason: "it will not take that", attempts: 1 });
    expect(await status()).toMatchObject({ counts: { indexed: 2, failed: 1 } });
  });

  it("gives an object its chunks back on a retry by key", async () => {
    const { engine, policies, put, settle, expectIndexOf } = await withPolicy();
    await put("a", "one\ntwo").then(() => settle());
    await engine.delete(DOCS, ["files/a#0"]);
    await expect(policies.retry({ bucket, keys: ["a", "typo"] })).rejects.toMatchObject(failure("not_found", "typo"));
    await policies.retry({ bucket, keys: ["a"] }).then(() => settle());
    await expectIndexOf({ a: "one\ntwo" });
  });

  it("writes many small objects in few log entries, and then rests", async () => {
    const { store, clock, put, settle, status } = await withPolicy();
    await Promise.all(Array.from({ length: 600 }, (_, i) => put(`k${i}`, `text ${i}`)));
    let entries = 0;
    store.before = (operation, key) => (entries += Number(operation === "putIf" && key.startsWith("vectors/data")));
    await settle();
    expect(await status()).toMatchObject({ state: "indexed", counts: { indexed: 600 } });
    expect(entries).toBeLessThan(200);
    await settle(72 * HOUR);
    expect(clock.pendingTimers).toBe(0);
  });
});

describe("setting a policy", () => {
  it("backfills what the bucket holds, by its rules", async () => {
    const { put, setPolicy, settle, status, expectIndexOf } = await testBucket();
    const wanted = Object.fromEntries(
      Array.from({ length: 300 }, (_, i) => [`docs/${i}.${i % 2 ? "MD" : "md"}`, `n ${i}`]),
    );
    const all = { ...wanted, "other/a.md": "x", "docs/a.txt": "x", "docs/a.draft.md": "x" };
    await Promise.all(Object.entries(all).map(([key, text]) => put(key, text)));
    await expect(status()).rejects.toMatchObject(failure("not_found", "no embedding policy"));
    await setPolicy({ prefix: "docs/", suffixes: [".md"], excludeSuffixes: [".draft.md"] });
    expect(await status()).toMatchObject({ state: "pending", counts: { pending: 303 } });
    await settle();
    await expectIndexOf(wanted);
    expect(await status()).toEqual({ state: "indexed", counts: { pending: 0, indexed: 300, skipped: 3, failed: 0 } });
    expect(await status("other/a.md")).toMatchObject({ state: "skipped", reason: expect.stringContaining('"docs/"') });
  });

  it("does nothing if it is the same, and embeds only the newly covered objects if its rules differ", async () => {
    const { put, setPolicy, settle, status, small, expectIndexOf } = await testBucket();
    await Promise.all([put("a.md", "one"), put("b.md", "two"), put("b.txt", "three")]);
    await setPolicy({ suffixes: [".md"] }).then(() => settle());
    await setPolicy({ suffixes: [".md"] });
    expect(await status()).toMatchObject({ state: "indexed" });
    small.calls.length = 0;
    await setPolicy({ prefix: "b" }).then(() => settle());
    await expectIndexOf({ "b.md": "two", "b.txt": "three" });
    expect(small.calls).toEqual([["three"]]);
  });

  it("lets a new object pass a long backfill", async () => {
    const { put, setPolicy, settle, status, small } = await testBucket();
    await Promise.all(Array.from({ length: 500 }, (_, i) => put(`old-${i}`, `a ${i}\nb ${i}\nc ${i}`)));
    const turns: (() => void)[] = [];
    small.before = () => new Promise<void>((resolve) => turns.push(resolve));
    await setPolicy().then(() => settle());
    await put("new", "urgent").then(() => settle());
    for (let i = 0; i < 4; i++) await Promise.resolve(turns.shift()!()).then(() => settle(SECOND));
    expect(await status("new")).toMatchObject({ state: "indexed" });
    small.before = () => {};
    turns.forEach((turn) => turn());
  });

  it.each([
    [{ model: "nope" }, "invalid", "no model"],
    [{ chunkSize: 1000 }, "invalid", "to 254"],
    [{ chunkSize: 100, chunkOverlap: 51 }, "invalid", "half"],
    [{ index: "Docs" }, "invalid", "index name"],
    [{ suffixes: ["*.md"] }, "invalid", "end of a key"],
    [{ bucket: "missing" }, "not_found", "missing"],
  ])("refuses %j, and makes nothing", async (change, code, words) => {
    const { engine, policies } = await testBucket();
    await expect(policies.setEmbeddingPolicy({ ...POLICY, ...change })).rejects.toMatchObject(failure(code, words));
    expect((await engine.buckets.list({ limit: 10 })).items).toEqual([]);
  });

  it("takes an index that names no model only while it is empty, and then shares it", async () => {
    const { engine, put, setPolicy, settle } = await testBucket();
    const own = [{ key: "own", vector: [1, 2, 3, 4, 5, 6] }];
    await engine.buckets.create(DOCS.bucket);
    await engine.indexes.create(DOCS, definitionOf({ dimension: 6 }));
    await engine.put(DOCS, own);
    await expect(setPolicy()).rejects.toMatchObject(failure("conflict", "has 6 dimensions"));
    await expect(setPolicy({ model: undefined })).rejects.toMatchObject(failure("conflict", "does not name"));
    await engine.delete(DOCS, ["own"]);
    expect(await setPolicy({ model: undefined, chunkSize: 256 })).toMatchObject({
      model: "all-MiniLM-L6-v2",
      chunkSize: 254,
    });
    await Promise.all([engine.put(DOCS, own), put("a", "some words")]).then(() => settle());
    const { hits, warnings } = await engine.query({ ...DOCS, text: "words" });
    expect([hits.map(({ text }) => text), warnings]).toEqual([["some words", undefined], undefined]);
  });

  it("reads tags and metadata as the types that its index declares", async () => {
    const { engine, put, setPolicy, settle } = await testBucket();
    const types = { year: "long", share: "double", final: "boolean", due: "date", teams: "list<string>" };
    const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
    await new Service(engine).createIndex({ ...DOCS, model: "small", schema: { columns } });
    await setPolicy();
    const labels = { year: " 0010", share: "-0.5", final: "True", due: "2026-03-01", teams: "red, blue" };
    await put("a", "text", { metadata: Object.entries(labels) });
    await put("b", "text", { tags: [["year", "9"]] });
    await put("c", "text", { tags: [["year", "soon"]] }).then(() => settle());
    const rowsWhere = async (where: string) =>
      (await engine.query({ ...DOCS, where })).hits.map(({ metadata }) => metadata);
    expect(await rowsWhere("year > 9")).toMatchObject([
      { year: 10, share: -0.5, final: true, due: "2026-03-01", teams: ["red", "blue"] },
    ]);
    expect(await rowsWhere("year IS NULL")).toMatchObject([{ source: "c", tag_year: "soon" }]);
  });

  it("makes a deleted index again for a new object, but not for a deletion", async () => {
    const { engine, objects, put, settle, status, expectIndexOf } = await withPolicy();
    await Promise.all([put("a", "one"), put("b", "two")]).then(() => settle());
    await engine.dropIndex(DOCS);
    expect(await status("a")).toMatchObject({ state: "failed", reason: expect.stringContaining("has been deleted") });
    await objects.delete({ bucket, key: "b" }).then(() => settle());
    await expect(engine.indexes.get(DOCS)).rejects.toMatchObject(failure("not_found"));
    await put("c", "three").then(() => settle());
    await expectIndexOf({ a: "one", c: "three" });
  });

  it.each(["moved", "deleted"])("once %s, leaves chunks that still follow retags and deletions", async (what) => {
    const { engine, objects, policies, put, setPolicy, settle, texts } = await withPolicy();
    await Promise.all(["a", "b", "c"].map((key) => put(key, key))).then(() => settle());
    await (what === "moved" ? setPolicy({ index: "next" }) : policies.deleteEmbeddingPolicy({ bucket }));
    expect(await settle().then(() => texts())).toEqual({ a: ["a"], b: ["b"], c: ["c"] });
    await objects.setTags({ bucket, key: "a" }, [["security_label", "secret"]]);
    await Promise.all([objects.delete({ bucket, key: "b" }), put("c", "new"), put("d", "new")]).then(() => settle());
    expect(await texts()).toEqual({ a: ["a"] });
    expect(await engine.count({ ...DOCS, where: "security_label = 'secret'" })).toMatchObject({ count: 1 });
    await setPolicy().then(() => settle());
    expect(await texts()).toEqual({ a: ["a"], c: ["new"], d: ["new"] });
  });
});
