// Everything that is hidden holds one word. An admin's reply must show it, or the request proves nothing.
import { S3 } from "@aws-sdk/client-s3";
import { expect, it, onTestFinished } from "vitest";
import { startServer } from "../../src/api/server.js";
import type { JsonObject } from "../../src/base/json.js";
import { ENDPOINTS, type OperationName } from "../../src/contract/endpoints.js";
import { Service } from "../../src/engine/service.js";
import type { ChatModel } from "../../src/models/chat/chat-model.js";
import type { Pairs } from "../../src/objects/records.js";
import { DOCS, testNode } from "../engine/test-node.js";
import { startAgent } from "../mcp/agent.js";
import { testKey } from "../support/keys.js";
import { PATIENT, testClient } from "../support/servers.js";
import { StandInEmbedder, standInModels } from "../support/stand-ins.js";

const CANARY = /canary/i;
const bucket = "files";
const TENANT: Pairs = [["tenant", "acme"]];
const SECRET: Pairs = [...TENANT, ["security-label", "board"]];
/** Its key is no secret, so requests can name it. */
const KNOWN = "plans/next.txt";
const CHUNK = `${bucket}/${KNOWN}#0`;

type Key = Awaited<ReturnType<typeof testKey>>;
type Reads = Record<string, () => Promise<unknown>>;

/** It answers with its prompt. */
const parrot: ChatModel = {
  async *reply({ messages }) {
    yield { text: messages.map(({ content }) => content).join("\n"), finishReason: "stop" };
  },
};

/** Objects and rows that a label or a tenant hides, some in a segment and some in the log, some only since a tagged snapshot. */
async function servedSecrets() {
  const models = { ...standInModels(new StandInEmbedder("small", 4)), chat: parrot };
  const engine = await testNode({ models, background: true });
  const { objects, policies } = engine;
  await objects.buckets.create(bucket);
  await objects.buckets.setVersioning(bucket, "enabled");
  await policies.setEmbeddingPolicy({ bucket, vectorBucket: DOCS.bucket, index: DOCS.index, model: "small" });
  const put = (key: string, text: string, tags: Pairs, metadata: Pairs = []) =>
    objects.put({ bucket, key, body: Buffer.from(text), tags, metadata });
  const settle = () => policies.bucketStatus({ bucket, wait: 60 });

  await put("plans/open.txt", "the open plan", TENANT);
  const { version: old } = await put(KNOWN, "the old canary plan", TENANT);
  await put("canary/label.txt", "the canary plan", SECRET);
  await put("canary/damaged.txt", "damaged", SECRET);
  await put("canary/empty.txt", "", SECRET);
  await settle();
  await engine.createTag(DOCS, "before");
  await put(
    KNOWN,
    "the canary plan\nand its canary part",
    [...SECRET, ["note", "canary"]],
    [["canary-note", "canary"]],
  );
  await put("canary/tenant.txt", "another canary plan", [["tenant", "canary"]]);
  await objects.uploads.create({ bucket, key: "canary/upload", tags: SECRET });
  await settle();
  const metadata = { tenant: "acme", security_label: "board", canary_field: "canary" };
  await new Service(engine).upsert({ ...DOCS, rows: [{ key: "canary-row", text: "a canary plan", metadata }] });

  const server = await startServer(engine, { port: 0, admission: PATIENT });
  onTestFinished(() => server.close());
  const restricted = await testKey(engine, {
    grants: [{ right: "write" }],
    labels: ["hr"],
    filters: [{ tenant: "acme" }],
  });
  return { url: server.url, engine, admin: await testKey(engine), restricted, oldVersionId: old.versionId };
}

const textOf = (reading: Promise<unknown>) =>
  reading.then(
    (reply) => JSON.stringify(reply),
    (error: Error) => `${error.name}: ${error.message}`,
  );

/** Gives the restricted caller's replies. */
async function expectHidden(ofAdmin: Reads, ofRestricted: Reads) {
  const replies: Record<string, string> = {};
  for (const name of Object.keys(ofAdmin)) {
    expect(await textOf(ofAdmin[name]()), `${name}, for an admin`).toMatch(CANARY);
    expect((replies[name] = await textOf(ofRestricted[name]())), name).not.toMatch(CANARY);
  }
  return replies;
}

function v1Reads(url: string, headers: Record<string, string>): Reads {
  const call = (name: OperationName, request: JsonObject = {}, path: Record<string, string> = DOCS) => {
    const { method, path: pattern } = ENDPOINTS[name];
    const target = `${url}/v1${pattern.replace(/:(\w+)/g, (_, part: string) => path[part])}`;
    const query = new URLSearchParams(Object.entries(request).map(([key, value]) => [key, String(value)]));
    return async () => {
      const reply = await (method === "GET"
        ? fetch(`${target}?${query}`, { headers })
        : fetch(target, { method, headers, body: JSON.stringify(request) }));
      return [reply.status, [...reply.headers], await reply.text()];
    };
  };
  const question = { ...DOCS, text: "plan", topK: 50 };
  const table = { bucket: DOCS.bucket, table: "vectors.docs" };
  return {
    hybrid: call("query", { ...question, explain: true }),
    keyword: call("query", { ...question, mode: "keyword", groupBy: "source" }),
    vector: call("query", { ...question, mode: "vector", mmr: true }),
    like: call("query", { ...DOCS, like: CHUNK, topK: 50 }),
    listing: call("query", { ...DOCS, where: "true" }),
    hint: call("query", { ...DOCS, where: "kanary_field = 1" }),
    past: call("query", { ...DOCS, where: `source = '${KNOWN}'`, asOf: "before" }),
    lookup: call("query", {
      ...DOCS,
      where: "chunk = 0",
      select: ["format"],
      lookup: [{ table: table.table, field: "format", all: true }],
    }),
    batch: call("queryBatch", { queries: [question] }),
    facets: call("count", { facets: ["source", "tenant"] }),
    fields: call("listFields"),
    export: call("exportArrow"),
    retrieve: call("retrieve", question),
    answer: call("answer", question),
    stream: call("streamAnswer", question),
    source: call("readSource", { source: KNOWN }),
    pastSource: call("readSource", { source: KNOWN, asOf: "before" }),
    scan: call("scanTable", {}, table),
    objects: call("listObjects", {}, { bucket }),
    object: call("getObject", { key: KNOWN }, { bucket }),
    failed: call("listFailed", {}, { bucket }),
    skipped: call("listSkipped", {}, { bucket }),
    derived: call("listDerived", { key: KNOWN, content: true }, { bucket }),
  };
}

it("shows nothing hidden in a reply of /v1, whether a key, a token or a header restricts the caller", async () => {
  const { url, admin, restricted } = await servedSecrets();
  const narrowing = { labels: ["hr"], filter: { tenant: "acme" } };
  const minted = await fetch(`${url}/v1${ENDPOINTS.createToken.path}`, {
    method: "POST",
    headers: admin.headers,
    body: JSON.stringify(narrowing),
  });
  const { apiKey } = (await minted.json()) as { apiKey: string };
  const headers = { "x-serac-labels": '["hr"]', "x-serac-filter": '{"tenant": "acme"}' };
  const widening = { ...restricted.headers, "x-serac-labels": '["hr", "board"]' };
  for (const caller of [widening, { authorization: `Bearer ${apiKey}` }, { ...admin.headers, ...headers }]) {
    const replies = await expectHidden(v1Reads(url, admin.headers), v1Reads(url, caller));
    for (const name of ["hybrid", "keyword", "vector", "listing", "export", "retrieve", "answer", "objects"])
      expect(replies[name], name).toContain("plans/open.txt");
    for (const name of ["like", "source", "pastSource", "object"]) expect(replies[name], name).toMatch(/^\[404/);
    for (const name of ["lookup", "scan", "failed", "derived"]) expect(replies[name], name).toMatch(/^\[403/);
  }
});

it("shows nothing hidden in a reply of S3 Vectors", async () => {
  const { url, admin, restricted } = await servedSecrets();
  const readsOf = ({ credentials }: Key): Reads => {
    const client = testClient(url, { credentials });
    const index = { vectorBucketName: DOCS.bucket, indexName: DOCS.index, returnMetadata: true };
    return {
      query: () => client.queryVectors({ ...index, topK: 50, queryVector: { float32: [1, 2, 3, 4] } }),
      get: () => client.getVectors({ ...index, keys: [CHUNK, `${bucket}/plans/open.txt#0`] }),
      list: () => client.listVectors(index),
    };
  };
  for (const reply of Object.values(await expectHidden(readsOf(admin), readsOf(restricted))))
    expect(reply).toContain("the open plan");
});

it("shows nothing hidden in a reply of S3, and none of the index's files", async () => {
  const { url, engine, admin, restricted, oldVersionId } = await servedSecrets();
  const described = await engine.lakehouse.indexTables.load(DOCS);
  const [, indexBucket, indexKey] = /^s3:\/\/([^/]+)\/(.+)$/.exec(described.metadataLocation)!;
  const readsOf = ({ credentials, name }: Key): Reads => {
    const s3 = new S3({ endpoint: url, region: "us-east-1", forcePathStyle: true, credentials, maxAttempts: 1 });
    onTestFinished(() => s3.destroy());
    const object = { Bucket: bucket, Key: KNOWN };
    const get = async (request: Parameters<S3["getObject"]>[0]) =>
      (await s3.getObject(request)).Body!.transformToString();
    const copy = { Bucket: bucket, Key: `copy-${name}` };
    const CopySource = `${bucket}/${KNOWN}`;
    return {
      get: () => get(object),
      range: () => get({ ...object, Range: "bytes=2-14" }),
      version: () => get({ ...object, VersionId: oldVersionId }),
      head: () => s3.headObject(object),
      tags: () => s3.getObjectTagging(object),
      list: () => s3.listObjectsV2({ Bucket: bucket }),
      oldList: () => s3.listObjects({ Bucket: bucket }),
      prefixes: () => s3.listObjectsV2({ Bucket: bucket, Delimiter: "/" }),
      versions: () => s3.listObjectVersions({ Bucket: bucket }),
      uploads: () => s3.listMultipartUploads({ Bucket: bucket }),
      copy: () =>
        s3
          .copyObject({ ...copy, CopySource, TaggingDirective: "REPLACE", Tagging: "tenant=acme" })
          .then(() => get(copy))
          .finally(() => s3.deleteObject(copy)),
      async partCopy() {
        const { UploadId } = await s3.createMultipartUpload({ ...copy, Tagging: "tenant=acme" });
        const { CopyPartResult } = await s3.uploadPartCopy({ ...copy, UploadId, PartNumber: 1, CopySource });
        await s3.completeMultipartUpload({
          ...copy,
          UploadId,
          MultipartUpload: { Parts: [{ PartNumber: 1, ETag: CopyPartResult!.ETag }] },
        });
        return get(copy).finally(() => s3.deleteObject(copy));
      },
      attributes: () => s3.getObjectAttributes({ ...object, ObjectAttributes: ["ObjectSize"] }).then(() => "canary"),
      indexFile: () => get({ Bucket: indexBucket, Key: indexKey }).then(() => "canary"),
    };
  };
  const replies = await expectHidden(readsOf(admin), readsOf(restricted));
  for (const name of ["get", "range", "tags", "copy", "partCopy", "attributes"])
    expect(replies[name], name).toMatch(/^NoSuchKey/);
  expect(replies.list).toContain("plans/open.txt");
  expect(replies.indexFile).toMatch(/^AccessDenied/);
});

it("shows nothing hidden to an agent", async () => {
  const { url, admin, restricted } = await servedSecrets();
  const readsOf = async ({ apiKey }: Key): Promise<Reads> => {
    const { client } = await startAgent(["--endpoint", url], undefined, { SERAC_API_KEY: apiKey });
    onTestFinished(() => client.close());
    const call =
      (name: string, input: JsonObject = {}) =>
      () =>
        client.callTool({ name, arguments: { index: "shop/docs", ...input } });
    return {
      search: call("search", { query: "plan" }),
      describe: call("describe"),
      fetch: call("fetch-source", { source: KNOWN }),
    };
  };
  const replies = await expectHidden(...(await Promise.all([readsOf(admin), readsOf(restricted)])));
  expect(replies.search).toContain("the open plan");
  expect(replies.describe).toContain("plans/open.txt");
});
