import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { DOCS, failure } from "../test-node.js";
import { bucket, HOUR, outage, withPolicy } from "./test-bucket.js";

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
