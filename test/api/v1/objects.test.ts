import { describe, expect, it, vi } from "vitest";
import { apiOf } from "../../../src/api/v1/implementation.js";
import { GIB, MIB } from "../../../src/base/bytes.js";
import { SeracError } from "../../../src/base/errors.js";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { sharedTinyModel } from "../../support/origins.js";
import { Bucket, seededBytes, serverWithBucket } from "../s3/fixtures.js";
import { send } from "../wire.js";
import { failure, invalid, NAME } from "./fixtures.js";

const modelFolder = sharedTinyModel();

async function objectsApi(options?: Partial<EngineOptions>) {
  const served = await serverWithBucket(options);
  const pathOf = (parameters: Record<string, string>, bucket = Bucket) =>
    `/v1/buckets/${bucket}/object?${new URLSearchParams(parameters)}`;
  async function call(path: string, init?: RequestInit) {
    const response = await fetch(served.url + path, init);
    const text = await response.text();
    return { status: response.status, body: text && JSON.parse(text) };
  }
  const put = (parameters: Record<string, string>, body: BodyInit = new Uint8Array(1), bucket = Bucket) =>
    call(pathOf(parameters, bucket), { method: "PUT", body });
  const list = async (query = "") => (await call(`/v1/buckets/${Bucket}/objects${query}`)).body;
  return { ...served, api: apiOf(served.engine), pathOf, call, put, list };
}

describe("an object", () => {
  it("is the same through /v1 and S3, whatever its key", async () => {
    const { s3, url, pathOf, put, call, list } = await objectsApi();
    const key = "../q1 + q2/100% é?#&.bin";
    const bytes = Buffer.from(seededBytes(2 * MIB + 1));
    const { body: stored } = await put({ key, contentType: "a/b", metadata: '{"by":"me"}', tags: '{"t":"1"}' }, bytes);
    expect(stored).toMatchObject({ key, size: bytes.length, contentType: "a/b" });
    expect(await list()).toEqual({ objects: [stored] });
    expect(bytes.equals(Buffer.from(await (await fetch(url + pathOf({ key }))).arrayBuffer()))).toBe(true);

    await put({ key: "plain", contentType: "a/b", metadata: '{"by":"me"}', tags: '{"t":"1"}' }, "");
    const seen = await s3.getObject({ Bucket, Key: "plain" });
    expect(seen).toMatchObject({ ContentType: "a/b", ContentLength: 0, Metadata: { by: "me" }, TagCount: 1 });
    expect(await send(url, pathOf({ key: "plain" }))).toMatchObject({ status: 200, text: "" });
    expect(await list("?limit=1")).toEqual({ objects: [stored], next: key });
    expect(await list("?prefix=pl")).toMatchObject({ objects: [{ key: "plain" }] });

    const remove = async () => (await call(pathOf({ key }), { method: "DELETE" })).status;
    expect([await remove(), await remove()]).toEqual([204, 204]);
    expect(await call(pathOf({ key }))).toMatchObject(failure(404, "not_found", "q1 + q2"));
  });

  it("is refused past S3's limits, and nothing is stored", async () => {
    const { api, put, call, pathOf, list } = await objectsApi();
    const refusals: [Record<string, string>, string][] = [
      [{ key: "" }, "the key is empty"],
      [{ key: "k".repeat(1025) }, "shorten it to 1024"],
      [{ tags: '{"aws:x":"1"}' }, "is reserved"],
      [{ metadata: JSON.stringify({ a: "x".repeat(2048) }) }, "the user metadata has 2049 bytes"],
      [{ metadata: '{"a":"\\ud800"}' }, "half a surrogate pair"],
      [{ contentType: "text/plain\r\nset-cookie: a=b" }, '"contentType" must be printable'],
      [{ versionId: "1" }, 'parameter "versionId"'],
    ];
    for (const [given, cause] of refusals) expect(await put({ key: "a", ...given })).toMatchObject(invalid(cause));
    expect(await put({ key: "a" }, "x", "none")).toMatchObject(failure(404, "not_found", '"none"'));
    const unsized = { method: "PUT", body: new Blob(["x"]).stream(), duplex: "half" };
    expect(await call(pathOf({ key: "a" }), unsized)).toMatchObject(invalid("an object needs a Content-Length"));

    const read = vi.fn(async function* () {
      yield new Uint8Array(2);
    });
    const putSized = (size: number) => api.putObject({ bucket: Bucket, key: "a", size, read });
    await expect(putSized(5 * GIB + 1)).rejects.toThrow("smaller parts");
    expect(read).not.toHaveBeenCalled();
    await expect(putSized(1)).rejects.toThrow("more than the 1 bytes");
    await expect(putSized(3)).rejects.toThrow("fewer than the 3 bytes");
    expect(await list()).toEqual({ objects: [] });
  });

  it("gets its bucket's default lock, and a delete leaves the locked version", async () => {
    const { s3, put, call, pathOf } = await objectsApi();
    const at = { Bucket: "vault", Key: "a" };
    await s3.createBucket({ Bucket: "vault", ObjectLockEnabledForBucket: true });
    const Rule = { DefaultRetention: { Mode: "COMPLIANCE", Days: 1 } } as const;
    await s3.putObjectLockConfiguration({ ...at, ObjectLockConfiguration: { ObjectLockEnabled: "Enabled", Rule } });
    const { body } = await put({ key: "a" }, "kept", "vault");
    await call(pathOf({ key: "a" }, "vault"), { method: "DELETE" });
    expect((await call(pathOf({ key: "a" }, "vault"))).status).toBe(404);
    expect(await s3.headObject({ ...at, VersionId: body.version })).toMatchObject({ ObjectLockMode: "COMPLIANCE" });
  });

  it("has its state in a listing, under a policy", async () => {
    const { api, put, list } = await objectsApi({ modelFolder, background: true });
    await put({ key: "a.txt" }, "Some text.");
    await put({ key: "b.tmp" });
    expect((await list()).objects[0]).not.toHaveProperty("state");
    await api.setEmbeddingPolicy({ bucket: Bucket, vectorBucket: NAME.bucket, index: NAME.index, suffixes: [".txt"] });
    await api.bucketStatus({ bucket: Bucket, wait: 200 });
    const { hits } = await api.query({ ...NAME, where: "true" });
    const skipped = { key: "b.tmp", state: "skipped", reason: expect.any(String) };
    expect((await list()).objects).toMatchObject([
      { state: "indexed", chunks: 1, version: hits[0].metadata.version },
      skipped,
    ]);
    await api.deleteIndex(NAME);
    const failed = { state: "failed", reason: expect.stringContaining("has been deleted") };
    expect((await list()).objects).toMatchObject([failed, skipped]);
  });

  it("that cannot be read gives an error before its first byte, and a broken connection after", async () => {
    const { engine, url, put, call, pathOf, notices } = await objectsApi();
    await put({ key: "a" }, "abcd");
    const failAfter = (...pieces: string[]) =>
      vi.spyOn(engine.objects, "readBody").mockImplementation(async function* () {
        yield* pieces.map((piece) => Buffer.from(piece));
        throw new SeracError("corrupt", "it is damaged");
      });
    failAfter();
    expect(await call(pathOf({ key: "a" }))).toMatchObject(failure(500, "corrupt", "damaged"));
    expect(await send(url, pathOf({ key: "a" }), { method: "HEAD" })).toMatchObject({
      headers: { "content-length": "4" },
    });
    failAfter("abcd");
    await expect(fetch(url + pathOf({ key: "a" })).then((response) => response.text())).rejects.toThrow();
    expect(notices).toHaveLength(2);
  });
});

describe("a hidden bucket", () => {
  it("of a table takes files, and is neither listed nor made", async () => {
    const { api, engine, put } = await objectsApi();
    const id = "01936b1e-7c00-7000-8000-000000000001";
    const bucket = `${id}--table-s3`;
    await expect(api.createBucket({ bucket })).rejects.toThrow("is no bucket name");
    await engine.lakehouse.locations.newLocation(id);
    const { body } = await put({ key: "data/a" }, "rows", bucket);
    expect(await api.listObjects({ bucket })).toEqual({ objects: [body] });
    expect(await api.listBuckets({})).toMatchObject({ buckets: [{ bucket: Bucket }] });
  });

  it("of an index can only be read, by its files' names", async () => {
    const { api, call, put, pathOf } = await objectsApi();
    await api.createIndex({ ...NAME, dimension: 2 });
    const { metadataLocation } = await api.describeTable({ bucket: NAME.bucket, table: `vectors.${NAME.index}` });
    const [, bucket, key] = /^s3:\/\/([^/]+)\/(.+)$/.exec(metadataLocation)!;
    expect(await call(pathOf({ key }, bucket))).toMatchObject({ body: { "format-version": 2 } });
    const refused = failure(409, "conflict", "takes only getObject");
    expect(await put({ key }, "x", bucket)).toMatchObject(refused);
    expect(await call(pathOf({ key }, bucket), { method: "DELETE" })).toMatchObject(refused);
    expect(await call(`/v1/buckets/${bucket}/objects`)).toMatchObject(refused);
  });
});

describe("the headers of an object", () => {
  const TEXT = "text/plain; charset=utf-8";
  const BYTES = "application/octet-stream";

  it("let a browser view text, a PDF or a picture, and never take one for a page or a script", async () => {
    const { url, put, pathOf } = await objectsApi();
    const cases: [given: Record<string, string>, forProgram: string, forBrowser: string][] = [
      [{ contentType: "text/html" }, "text/html", TEXT],
      [{ contentType: "image/svg+xml" }, "image/svg+xml", TEXT],
      [{ contentType: "application/javascript" }, "application/javascript", TEXT],
      [{ contentType: 'Text/CSV; charset="latin1"' }, 'Text/CSV; charset="latin1"', "text/plain; charset=latin1"],
      [{ key: "untyped.MD" }, BYTES, TEXT],
      [{ contentType: "application/pdf" }, "application/pdf", "application/pdf"],
      [{ key: "untyped.pdf" }, BYTES, "application/pdf"],
      [{ contentType: "image/png" }, "image/png", "image/png"],
      [{ contentType: "application/pdf;a=b,text/html" }, BYTES, BYTES],
      [{ contentType: "multipart/x-mixed-replace" }, "multipart/x-mixed-replace", BYTES],
      [{ contentType: "text/html", contentEncoding: "gzip" }, "text/html", BYTES],
    ];
    for (const [given, forProgram, forBrowser] of cases) {
      const { key } = (await put({ key: "a", ...given })).body;
      for (const [destination, type] of [
        [undefined, forProgram],
        ["empty", forProgram],
        ["document", forBrowser],
        ["script", forBrowser],
      ]) {
        const { headers } = await send(url, pathOf({ key }), {
          headers: destination ? { "sec-fetch-dest": destination } : {},
        });
        expect(headers, JSON.stringify(given)).toMatchObject({
          "content-type": type,
          "content-disposition": expect.stringMatching(forBrowser === BYTES ? /^attachment;/ : /^inline;/),
          "content-security-policy": expect.stringMatching(/^sandbox;/),
          "x-content-type-options": "nosniff",
          "cross-origin-resource-policy": "same-origin",
        });
        expect(headers["serac-content-encoding"]).toBe(given.contentEncoding);
      }
    }
  });

  it("take nothing from a key or a stored type that could end a header or a file's name", async () => {
    const { engine, url, pathOf } = await objectsApi();
    const key = `in/é"; x='1'\r\nset-cookie: a\u202e.exe`;
    const stored = { contentType: "text/html\r\nset-cookie: a=b", contentEncoding: "\n€" };
    await engine.objects.put({ bucket: Bucket, key, headers: stored, body: new Uint8Array(1) });
    const { headers } = await send(url, pathOf({ key }));
    expect(headers["set-cookie"]).toBeUndefined();
    expect(headers).toMatchObject({
      "content-type": BYTES,
      "content-disposition":
        `attachment; filename="___ x__1___set-cookie_ a_.exe"; ` +
        "filename*=UTF-8''%C3%A9%22%3B%20x%3D%271%27__set-cookie%3A%20a_.exe",
    });
  });
});
