import { describe, expect, it } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import { standInVector } from "../../support/stand-ins.js";
import { findInStore, kindsOf } from "../../support/stored-content.js";
import { DOCS, failure } from "../test-node.js";
import { gate } from "../watched-store.js";
import { bucket, HOUR, testBucket } from "./test-bucket.js";

const SECRET = "zzyzxquux";
const LINE = `${SECRET} is the word`;
const traces = [
  { text: SECRET, term: SECRET, vector: standInVector("small", 4, LINE) },
  { vector: standInVector("large", 8, LINE) },
];

async function withSecret() {
  const node = await testBucket();
  await node.objects.buckets.setVersioning(bucket, "enabled");
  await node.setPolicy();
  await Promise.all([node.put("secret", `${LINE}\nfirst`), node.put("plain", "stays")]).then(() => node.settle());
  await node.engine.flush(DOCS);
  const found = async () => (await Promise.all(traces.map((each) => findInStore(node.store, each)))).flat();
  return { ...node, found };
}

describe("a purge", () => {
  it("leaves nothing of an object in any version, upload, index, snapshot or log", async () => {
    const { engine, objects, policies, put, setPolicy, settle, found, large, expectIndexOf, texts } =
      await withSecret();
    await engine.createTag(DOCS, "audit");
    await setPolicy({ index: "earlier" }).then(() => settle());
    await setPolicy();
    await put("secret", `${LINE}\nsecond`, { tags: [["topic", SECRET]] }).then(() => settle());
    const { uploadId } = await objects.uploads.create({ bucket, key: "secret" });
    await objects.uploads.putPart({ bucket, key: "secret", uploadId, partNumber: 1, body: Buffer.from(LINE) });
    const { open, opened } = gate();
    Object.assign(large, { batchTexts: 1, before: (texts: string[]) => texts.includes("stays") && opened });
    await setPolicy({ model: "large" }).then(() => settle());
    expect((await policies.listDerived({ bucket, key: "secret" })).indexes.map(({ role }) => role)).toEqual([
      "serving",
      "building",
    ]);
    expect(kindsOf(await found()).length).toBeGreaterThan(8);

    expect(await policies.purge({ bucket, keys: ["secret"] })).toEqual({
      purged: 1,
      notFound: [],
      removedTags: [{ vectorBucket: DOCS.bucket, index: DOCS.index, tag: "audit" }],
    });
    expect(await found()).toEqual([]);
    expect(await policies.listDerived({ bucket, key: "secret" })).toEqual({ indexes: [], kept: [] });
    expect(await texts({ ...DOCS, index: "earlier" })).toEqual({ plain: ["stays"] });
    await Promise.resolve(open()).then(() => settle());
    await expectIndexOf({ plain: "stays" }, { model: "large", dimension: 8 });
  });

  it("reaches the index that a rebuild has just replaced", async () => {
    const { policies, setPolicy, settle, found, status } = await withSecret();
    await setPolicy({ model: "large" }).then(() => settle());
    expect(await status()).toMatchObject({ state: "indexed" });
    await policies.purge({ bucket, keys: ["secret"] });
    expect(await found()).toEqual([]);
  });

  it("leaves not even the key's name, and counts only the keys that it found", async () => {
    const { policies, put, settle, store } = await withSecret();
    await put("patients/jane.txt", "text").then(() => settle(HOUR));
    expect(await policies.purge({ bucket, keys: ["patients/jane.txt", "mistyped"] })).toMatchObject({
      purged: 1,
      notFound: ["mistyped"],
    });
    await settle(HOUR);
    expect(await findInStore(store, { text: "jane" })).toEqual([]);
  });

  it("stops a job that is embedding the object", async () => {
    const { policies, put, settle, found, small, startNode } = await withSecret();
    const { open, opened } = gate();
    small.before = () => opened;
    await put("secret", `${SECRET} again`).then(() => settle());
    await (await startNode({ background: false })).policies.purge({ bucket, keys: ["secret"] });
    await Promise.resolve(open()).then(() => settle());
    expect(await found()).toEqual([]);
    expect(await policies.bucketStatus({ bucket })).toMatchObject({ state: "indexed", counts: { indexed: 1 } });
  });

  it("never takes out the chunks of an object that was written and indexed while it was held up", async () => {
    const { store, put, settle, status, texts, startNode } = await withSecret();
    const slow = await startNode({ background: false });
    const [reached, passage] = [gate(), gate()];
    store.before = (_, key) => {
      if (!key.startsWith("vectors/")) return;
      store.before = () => {};
      reached.open();
      return passage.opened;
    };
    const purging = slow.policies.purge({ bucket, keys: ["secret"] });
    await reached.opened;
    await put("secret", "harmless").then(() => settle());
    expect(await status("secret")).toMatchObject({ state: "indexed" });
    passage.open();
    await purging;
    expect(await texts()).toEqual({ plain: ["stays"], secret: ["harmless"] });
  });

  it("is finished by the next process, and spares what was written since", async () => {
    const { engine, store, policies, found, startNode } = await withSecret();
    store.before = (operation, key) =>
      operation === "putIf" && key.startsWith("vectors/") && Promise.reject(new SeracError("unavailable", "cut off"));
    await expect(policies.purge({ bucket, keys: ["secret"] })).rejects.toMatchObject(failure("unavailable"));
    await engine.close();
    store.before = () => {};
    expect(await found()).not.toEqual([]);
    const next = await startNode();
    await next.put("secret", "a new life").then(() => next.settle());
    expect(await found()).toEqual([]);
    await next.expectIndexOf({ plain: "stays", secret: "a new life" });
  });
});

describe.each(["a legal hold", "retention"])("%s", (kind) => {
  it("beats a purge, and keeps the version's chunks whatever becomes of the index", async () => {
    const { engine, objects, policies, put, settle, found, clock, texts } = await withSecret();
    const name = { bucket, key: "secret" };
    const { version } = await (kind === "retention"
      ? objects.setRetention(name, { mode: "COMPLIANCE", untilMs: clock.now() + HOUR })
      : objects.setLegalHold(name, true));
    // No job runs between the lock and the overwrite.
    await put("secret", "harmless").then(() => settle());
    await expect(policies.purge({ bucket, keys: ["plain", "secret"] })).rejects.toMatchObject(
      failure("conflict", version.id),
    );
    expect(await texts()).toEqual({ plain: ["stays"], secret: ["harmless"] });
    await engine.dropIndex(DOCS);
    await settle(2 * HOUR);

    const { kept } = await policies.listDerived({ ...name, content: true });
    expect(kept).toMatchObject([{ versionId: version.id, chunkCount: 2 }]);
    expect(kept[0].chunks[0]).toMatchObject({ metadata: { text: LINE }, vector: [...traces[0].vector] });
    if (kind !== "retention") await objects.setLegalHold({ ...name, versionId: version.id }, false);
    await policies.purge({ bucket, keys: ["secret"] });
    expect(await found()).toEqual([]);
  });
});
