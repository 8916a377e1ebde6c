import { describe, expect, it, vi } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import { DocumentService } from "../../../src/engine/document-service.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { Pairs } from "../../../src/objects/records.js";
import type { PutRequest } from "../../../src/objects/requests.js";
import { refused } from "../../objects/test-bucket.js";
import { bucket, outage, testBucket, withPolicy } from "../policies/test-bucket.js";
import { DOCS, failure, keysOf } from "../test-node.js";
import { ask, keysWhere } from "../test-service.js";
import { gate } from "../watched-store.js";
import { forbidden, withFilter, withLabels } from "./callers.js";

const label = (value: string): Pairs => [["security-label", value]];
const keysIn = async ({ objects }: Engine) => keysOf((await objects.list({ bucket })).items);
const body = Buffer.from("new");

describe("a restricted caller of a bucket", () => {
  it("sees just the objects whose chunks it sees", async () => {
    const { engine, put, settle } = await withPolicy();
    await put("open", "text", { tags: [["tenant", "a"]] });
    await put("tag", "text", { tags: label("hr") });
    await put("meta", "text", { metadata: [...label("board, hr"), ["tenant", "a"]] });
    await put("both", "text", {
      tags: [...label("hr"), ["tenant", "b"]],
      metadata: [...label("board"), ["tenant", "a"]],
    });
    await put("odd", "text", { tags: [["Security Label", "board"]] });
    await put("empty", "text", { tags: label("") });
    await settle();
    const expected: [Engine, string[]][] = [
      [withLabels(engine), ["open"]],
      [withLabels(engine, "hr"), ["meta", "open", "tag"]],
      [withLabels(engine, "hr", "board"), ["both", "meta", "odd", "open", "tag"]],
      [withFilter(engine, { tenant: "a" }), ["meta", "open"]],
      [withFilter(engine, { source: { $startsWith: "o" } }), ["odd", "open"]],
    ];
    for (const [caller, keys] of expected) {
      expect(await keysIn(caller)).toEqual(keys);
      expect(await keysWhere(caller, "true")).toEqual(keys.map((key) => `${bucket}/${key}#0`));
    }
    for (const filter of [{ level: { $ne: 5 } }, { format: { $ne: "pdf" } }] as JsonObject[])
      await forbidden(keysIn(withFilter(engine, filter)), "cannot apply to objects");
  });

  it("gets full pages, and no prefix or marker that only hidden objects have", async () => {
    const { engine, put } = await testBucket();
    for (const key of ["a/1", "b/1", "c/1", "d", "z"]) await put(key, "text", { tags: label("x") });
    for (const key of ["b/2", "e", "f"]) await put(key, "text");
    const { objects } = withLabels(engine);
    const first = await objects.list({ bucket, delimiter: "/", limit: 2 });
    expect([first.commonPrefixes, keysOf(first.items), first.next]).toEqual([["b/"], ["e"], { after: "e" }]);
    const second = await objects.list({ bucket, delimiter: "/", limit: 1, ...first.next });
    expect([keysOf(second.items), second.next]).toEqual([["f"], undefined]);
    await refused(objects.head({ bucket, key: "d", conditions: { ifMatch: ["0"] } }), "NoSuchKey");
    await refused(objects.copy({ bucket, key: "copy", source: { bucket, key: "d" } }), "NoSuchKey");
  });

  it("sees a version only if it may see both that one and the key's newest object", async () => {
    const { engine, put, objects: all } = await testBucket();
    await all.buckets.setVersioning(bucket, "enabled");
    const { version: open } = await put("tightened", "old");
    await put("tightened", "new", { tags: label("x") });
    await all.delete({ bucket, key: "tightened" });
    const { version: secret } = await put("loosened", "old", { tags: label("x") });
    const { version: current } = await put("loosened", "new");
    const { objects } = withLabels(engine);
    expect((await objects.listVersions({ bucket })).items).toEqual([current]);
    const before = await all.listVersions({ bucket });
    for (const { key, versionId } of [open, secret]) {
      await refused(objects.head({ bucket, key, versionId }), "NoSuchVersion");
      await refused(objects.setTags({ bucket, key, versionId }, []), "NoSuchVersion");
      await objects.delete({ bucket, key, versionId });
    }
    await expect(objects.head({ bucket, key: "tightened" })).rejects.toMatchObject({ version: undefined });
    await forbidden(objects.put({ bucket, key: "tightened", body }));
    expect(await all.listVersions({ bucket })).toEqual(before);
  });

  it.each(["unversioned", "enabled", "suspended"] as const)("changes no hidden object (%s)", async (versioning) => {
    const { engine, put, objects: all } = await testBucket();
    if (versioning !== "unversioned") await all.buckets.setVersioning(bucket, versioning);
    const { objects } = withLabels(engine, "hr");
    const name = { bucket, key: "secret" };
    const { uploadId } = await objects.uploads.create(name);
    const part = await objects.uploads.putPart({ ...name, uploadId, partNumber: 1, body });
    await put("secret", "text", { tags: label("x") });
    await objects.put({ bucket, key: "mine", body, tags: label("hr") });
    const before = await all.listVersions({ bucket });

    await forbidden(objects.put({ ...name, body }), "not the caller's");
    await forbidden(objects.put({ ...name, body, conditions: { ifNoneMatch: ["*"] } }), "not the caller's");
    await forbidden(objects.copy({ ...name, source: { bucket, key: "mine" } }));
    await forbidden(objects.uploads.create(name));
    await forbidden(objects.uploads.complete({ ...name, uploadId, parts: [{ partNumber: 1, etag: part.etag }] }));
    await forbidden(objects.put({ bucket, key: "new", body, metadata: label("x") }), "label that the caller lacks");
    await forbidden(objects.put({ bucket, key: "new", body, tags: [["SecurityLabels", "hr"]] }), "one tag");
    await forbidden(objects.setTags({ bucket, key: "mine" }, label("x")));
    await refused(objects.setTags(name, []), "NoSuchKey");
    await refused(objects.delete({ ...name, ifMatch: ["0"] }), "NoSuchKey");
    const [hidden, absent] = await objects.deleteMany(bucket, [name, { key: "absent" }]);
    expect(hidden).toEqual({ ...absent, key: "secret" });
    expect(await all.listVersions({ bucket })).toEqual(before);
    await objects.delete({ bucket, key: "mine" });
    expect(await keysIn(engine)).toEqual(["secret"]);
  });

  it("neither sees nor touches the upload of a hidden object", async () => {
    const { engine, objects: all } = await testBucket();
    const { uploadId } = await all.uploads.create({ bucket, key: "secret", tags: label("x") });
    const name = { bucket, key: "secret", uploadId };
    const { etag } = await all.uploads.putPart({ ...name, partNumber: 1, body });
    const { uploads } = withLabels(engine).objects;
    expect((await uploads.list({ bucket })).items).toEqual([]);
    await refused(uploads.listParts(name), "NoSuchUpload");
    await refused(uploads.putPart({ ...name, partNumber: 1, body }), "NoSuchUpload");
    await refused(uploads.complete({ ...name, parts: [{ partNumber: 1, etag }] }), "NoSuchUpload");
    await refused(uploads.abort(name), "NoSuchUpload");
  });
});

describe("a label that is tightened", () => {
  /** The second node does no background work, so only the write itself can have changed the chunks. */
  async function indexed() {
    const node = await withPolicy();
    await node.put("a", "first\nsecond");
    await node.settle();
    await node.engine.close();
    return { ...(await node.startNode({ background: false })), store: node.store };
  }

  it("has reached the chunks when a retag is answered", async () => {
    const { engine, objects } = await indexed();
    expect(await keysWhere(withLabels(engine), "true")).toHaveLength(2);
    await objects.setTags({ bucket, key: "a" }, label("hr"));
    expect(await keysWhere(withLabels(engine), "true")).toEqual([]);
    expect(await keysWhere(withLabels(engine, "hr"), "true")).toHaveLength(2);
  });

  it("takes away the old version's chunks when an overwrite is answered", async () => {
    const { engine, objects } = await indexed();
    await objects.copy({
      bucket,
      key: "a",
      source: { bucket, key: "a" },
      replaceMetadata: true,
      metadata: label("hr"),
    });
    expect(await keysWhere(engine, "true")).toEqual([]);
  });

  it("is unlike an overwrite under the same label, whose old chunks serve until the new ones are made", async () => {
    const { engine, put, settle, small } = await withPolicy();
    await put("a", "old", { tags: label("hr") }).then(() => settle());
    small.before = outage;
    await put("a", "new", { tags: label("hr") });
    expect((await ask(withLabels(engine, "hr"), { where: "true" })).hits).toMatchObject([{ text: "old" }]);
  });

  it("stops a job that was about to write the chunks without it", async () => {
    const { engine, put, settle, store, startNode } = await withPolicy();
    const other = await startNode({ background: false });
    const [reached, held] = [gate(), gate()];
    store.before = (operation, key) => {
      if (operation !== "putIf" || !key.startsWith("vectors/")) return;
      store.before = () => {};
      reached.open();
      return held.opened;
    };
    await put("a", "text").then(() => settle());
    await reached.opened;
    await other.objects.setTags({ bucket, key: "a" }, label("hr"));
    const seen: string[] = [];
    store.before = async (operation) => {
      if (operation === "putIf") seen.push(...(await keysWhere(withLabels(other.engine), "true")));
    };
    held.open();
    await settle(60_000);
    expect(seen).toEqual([]);
    expect(await keysWhere(withLabels(engine, "hr"), "true")).toHaveLength(1);
  });

  it("is not acknowledged if the chunks cannot follow, and a repeat completes it", async () => {
    const { engine, objects, store } = await indexed();
    const retag = () => objects.setTags({ bucket, key: "a" }, label("hr"));
    store.before = (_, key) => (key.startsWith("vectors/") ? outage() : undefined);
    await expect(retag()).rejects.toMatchObject(failure("unknown_outcome", "its chunks may not yet"));
    store.before = () => {};
    await retag();
    expect(await keysWhere(withLabels(engine), "true")).toEqual([]);
  });
});

describe("an object that moves to another tenant", () => {
  const tenant = (name: string): Pairs => [["tenant", name]];
  const countsOf = (engine: Engine, ...filters: JsonObject[]) =>
    Promise.all(filters.map(async (filter) => (await keysWhere(withFilter(engine, filter), "true")).length));
  const [A, B, NOT_B] = [{ tenant: "a" }, { tenant: "b" }, { tenant: { $ne: "b" } }];

  /** The node that is returned does no background work. */
  async function indexed(attributes: Partial<PutRequest>) {
    const node = await withPolicy();
    await node.put("doc", "first\nsecond", attributes);
    await node.settle();
    await node.engine.close();
    const { store, startNode } = node;
    return { ...(await startNode({ background: false })), store, startNode };
  }

  it("has taken its chunks along when a retag is answered, or the removal of its tags", async () => {
    const { engine, objects } = await indexed({ tags: tenant("a") });
    await objects.setTags({ bucket, key: "doc" }, tenant("b"));
    expect(await countsOf(engine, A, B, NOT_B)).toEqual([0, 2, 0]);
    await objects.setTags({ bucket, key: "doc" }, []);
    expect(await countsOf(engine, A, B, NOT_B)).toEqual([0, 0, 2]);
  });

  it("shows its old chunks to neither tenant after an overwrite, and embeds only the new text", async () => {
    const { engine, put, startNode } = await indexed({ metadata: [...tenant("a"), ["team", "x"]] });
    expect(await countsOf(engine, A)).toEqual([2]);
    await put("doc", "first\nthird", { metadata: [...tenant("b"), ["team", "x"]] });
    expect(await countsOf(engine, A, B, NOT_B, { team: "x" })).toEqual([0, 0, 0, 2]);
    await engine.flush(DOCS);
    expect(await countsOf(engine, A, B, NOT_B, { team: "x" })).toEqual([0, 0, 0, 2]);

    const next = await startNode();
    const embed = vi.spyOn(next.small, "embed");
    await next.engine.resume().then(() => next.settle(60_000));
    expect(await countsOf(engine, A, B)).toEqual([0, 2]);
    expect(await keysWhere(engine, "outdated_fields IS NOT NULL")).toEqual([]);
    expect(embed.mock.calls.flatMap(([texts]) => texts)).toEqual(["third"]);
  });

  it("shows them again once it has moved back, and hides them if the new version has no tags at all", async () => {
    const { engine, put, objects } = await indexed({ tags: tenant("a") });
    await put("doc", "new");
    expect(await countsOf(engine, A)).toEqual([0]);
    await objects.setTags({ bucket, key: "doc" }, tenant("a"));
    expect(await countsOf(engine, A)).toEqual([2]);
  });

  it("is not acknowledged if the chunks cannot follow, and a repeat completes it", async () => {
    const { engine, put, store } = await indexed({ tags: tenant("a") });
    const move = () => put("doc", "new", { tags: tenant("b") });
    store.before = (_, key) => (key.startsWith("vectors/") ? outage() : undefined);
    await expect(move()).rejects.toMatchObject(failure("unknown_outcome", "its chunks may not yet"));
    store.before = () => {};
    await move();
    expect(await countsOf(engine, A, B)).toEqual([0, 0]);
  });
});

it("lets a restricted caller put and delete its own documents, and no others", async () => {
  const { engine } = await testBucket();
  const put = (caller: Engine, source: string, tenant: string, index = DOCS.index) => {
    const read = async function* () {
      yield Buffer.from(`${source}\n${tenant}`);
    };
    const document = { source, size: 1, read, metadata: [["tenant", tenant]] as Pairs };
    return new DocumentService(caller).putDocument({ ...DOCS, index, model: "small", ...document });
  };
  await put(engine, "theirs", "b");
  const caller = withFilter(engine, { tenant: "a" });
  expect(await put(caller, "mine", "a")).toMatchObject({ chunks: 2 });
  await forbidden(put(caller, "theirs", "a"), "not the caller's");
  await forbidden(put(caller, "new", "b"), "tenant filter");
  await forbidden(put(caller, "new", "a", "another"), "make an index");
  const remove = (source: string) => new DocumentService(caller).deleteDocument({ ...DOCS, source });
  expect([await remove("theirs"), await remove("mine")]).toEqual([{ deleted: 0 }, { deleted: 2 }]);
  expect((await ask(engine, { where: "true" })).hits).toMatchObject([{ text: "theirs" }, { text: "b" }]);
});
