// Requests with many parts, where the list of every operation has only the least. They go to the bucket `shop`.
import type { Engine } from "../../../src/engine/engine.js";
import { prepareAppend } from "../../tables/catalog/test-catalog.js";
import { type Clients, tableArnOf } from "../rights/fixtures.js";

const field = (id: number, name: string, type: unknown) => ({ id, name, type, required: false });
const SCHEMA = {
  type: "struct",
  "schema-id": 1,
  fields: [
    field(1, "word", "string"),
    field(2, "price", "decimal(9, 2)"),
    field(3, "at", "timestamptz"),
    field(4, "tags", { type: "list", "element-id": 5, element: "fixed[2]", "element-required": true }),
  ],
};
const SPEC = { fields: [{ "source-id": 1, "field-id": 1000, name: "part", transform: "bucket[4]" }] };
const ORDER = {
  "order-id": 1,
  fields: [{ "source-id": 1, transform: "truncate[2]", direction: "asc", "null-order": "nulls-first" }],
};

export async function richCatalogRequests({ rest, tables }: Clients, engine: Engine) {
  const commit = (table: string, updates: readonly object[], requirements: readonly object[] = []) =>
    rest("POST", `shop/namespaces/db/tables/${table}`, { requirements, updates });
  const definition = { schema: SCHEMA, "partition-spec": SPEC, "write-order": ORDER };
  const properties = { "format-version": "2", "write.target-file-size-bytes": "1000000" };
  await rest("POST", "shop/namespaces/db/tables", { name: "rich", ...definition, properties });
  await rest("POST", "shop/namespaces/db/tables", { name: "staged", ...definition, "stage-create": true });
  await rest("POST", "shop/namespaces/db/tables", {
    name: "ids",
    schema: { type: "struct", fields: [{ ...field(1, "id", "long"), required: true }], "identifier-field-ids": [1] },
  });
  const append = await prepareAppend(engine.lakehouse.catalog, { bucket: "shop", namespace: ["db"], name: "ids" });
  await commit("ids", append.commit.updates, append.commit.requirements);
  await commit("t", [
    { action: "add-schema", schema: SCHEMA, "last-column-id": 5 },
    { action: "set-current-schema", "schema-id": -1 },
    { action: "add-spec", spec: SPEC },
    { action: "set-default-spec", "spec-id": -1 },
    { action: "add-sort-order", "sort-order": ORDER },
    { action: "set-default-sort-order", "sort-order-id": -1 },
  ]);
  await commit(
    "rich",
    [
      { action: "upgrade-format-version", "format-version": 2 },
      { action: "remove-snapshots", "snapshot-ids": [1] },
      { action: "remove-snapshot-ref", "ref-name": "old" },
      { action: "remove-properties", removals: ["a"] },
      { action: "remove-statistics", "snapshot-id": 1 },
    ],
    [{ type: "assert-ref-snapshot-id", ref: "main", "snapshot-id": null }],
  );
  await rest("GET", "shop/namespaces/db/tables?pageToken=&pageSize=1");
  const inNamespace = { tableBucketARN: tableArnOf("shop"), namespace: "db" };
  const fields = [
    { name: "id", type: "long", required: true },
    { name: "total", type: "decimal(10,2)" },
  ];
  await tables.createTable({
    ...inNamespace,
    name: "made",
    format: "ICEBERG",
    metadata: { iceberg: { schema: { fields } } },
  });
  const { continuationToken } = await tables.listTables({ ...inNamespace, maxTables: 1 });
  await tables.listTables({ ...inNamespace, prefix: "r", continuationToken });
}

export async function richVectorRequests({ vectors, v1 }: Clients) {
  const index = { vectorBucketName: "shop", indexName: "notes" };
  const data = { float32: [1, 0.5] };
  await vectors.putVectors({
    ...index,
    vectors: ["b", "c"].map((key) => ({ key, data, metadata: { n: 1, tags: ["x"] } })),
  });
  const filter = { $and: [{ n: { $gte: 1 } }, { $or: [{ tags: { $in: ["x"] } }, { word: { $exists: true } }] }] };
  await vectors.queryVectors({ ...index, queryVector: data, topK: 2, filter, returnMetadata: true });
  const page = { ...index, maxResults: 1, segmentCount: 1, segmentIndex: 0 };
  await vectors.listVectors({ ...page, nextToken: (await vectors.listVectors(page)).nextToken });
  const where = "n BETWEEN 0 AND :n AND (word LIKE 's%' OR tags @> ARRAY['x']) AND NOT n IN (7, 8.5)";
  const query = { bucket: "shop", index: "notes", vector: [1, 0], topK: 1, where, params: { n: 2 } };
  await v1("query", { ...query, cursor: (await v1("query", query)).nextCursor });
  const rows = [{ word: "a", price: "1.50", at: "2026-01-02T03:04:05Z", tags: ["00ff"] }, { price: 2 }];
  await v1("appendRows", { bucket: "shop", table: "db.rich", rows });
  const scan = { bucket: "shop", table: "db.rich", limit: 1, where: "price > 1.25 OR at < now() - INTERVAL '1 day'" };
  await v1("scanTable", { ...scan, cursor: (await v1("scanTable", scan)).nextCursor });
}

export async function richObjectRequests({ s3 }: Clients) {
  const Bucket = "shop";
  const object = { Bucket, Key: "in/b.txt" };
  await s3.putObject({ ...object, Body: "some text", Metadata: { a: "b" }, Tagging: "a=b", ContentType: "text/plain" });
  await (await s3.getObject({ ...object, Range: "bytes=1-2", ResponseContentType: "a/b" })).Body?.transformToString();
  const listing = { Bucket, MaxKeys: 1, Delimiter: "/" };
  await s3.listObjectsV2({ ...listing, ContinuationToken: (await s3.listObjectsV2(listing)).NextContinuationToken });
  await s3.listObjectVersions({ ...listing, KeyMarker: "a.txt", VersionIdMarker: "null" });
  const upload = { ...object, UploadId: (await s3.createMultipartUpload(object)).UploadId };
  const { ETag } = await s3.uploadPart({ ...upload, PartNumber: 1, Body: "part" });
  await s3.uploadPartCopy({ ...upload, PartNumber: 2, CopySource: "shop/a.txt", CopySourceRange: "bytes=0-1" });
  await s3.listParts({ ...upload, MaxParts: 1, PartNumberMarker: "1" });
  // Its first part is too small, so the upload stays open.
  const Parts = [1, 2].map((PartNumber) => ({ PartNumber, ETag }));
  await s3.completeMultipartUpload({ ...upload, MultipartUpload: { Parts } }).catch(() => {});
  const Filter = { And: { Prefix: "old/", ObjectSizeGreaterThan: 1, Tags: [{ Key: "a", Value: "b" }] } };
  const expiry = { Expiration: { Date: new Date("2040-01-01") }, NoncurrentVersionExpiration: { NoncurrentDays: 1 } };
  const Rules = [{ ID: "a", Status: "Enabled" as const, Filter, ...expiry }];
  await s3.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } });
}
