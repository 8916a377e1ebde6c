import { expect, test } from "vitest";
import { fillBucket, keyedServer, tableArnOf } from "./fixtures.js";

/** Follows a listing to its end, and gives its pages. */
async function pagesOf(read: (token?: string) => Promise<[names: (string | undefined)[], next?: string | null]>) {
  const pages: (string | undefined)[][] = [];
  let token: string | undefined;
  do {
    const [names, next] = await read(token);
    pages.push(names);
    token = next ?? undefined;
  } while (token !== undefined);
  return pages;
}

const given = (request: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(request).filter(([, value]) => value !== undefined));

test("listings of buckets have full pages of only what the caller may read", async () => {
  const { engine, as } = await keyedServer();
  for (const bucket of ["aaa", "bbb", "ccc", "ddd"]) await fillBucket(engine, bucket);
  const { v1, s3, vectors, tables } = await as("read:bbb", "read:ddd", "write:shop");
  const listings: Parameters<typeof pagesOf>[0][] = [
    (after) =>
      v1("listBuckets", given({ after, limit: 2 })).then((page) => [
        page.buckets.map(({ bucket }: { bucket: string }) => bucket),
        page.next,
      ]),
    (ContinuationToken) =>
      s3
        .listBuckets({ ContinuationToken, MaxBuckets: 2 })
        .then((page) => [page.Buckets!.map(({ Name }) => Name), page.ContinuationToken]),
    (nextToken) =>
      vectors
        .listVectorBuckets({ nextToken, maxResults: 2 })
        .then((page) => [page.vectorBuckets!.map((one) => one.vectorBucketName), page.nextToken]),
    (continuationToken) =>
      tables
        .listTableBuckets({ continuationToken, maxBuckets: 2 })
        .then((page) => [page.tableBuckets!.map(({ name }) => name), page.continuationToken]),
  ];
  for (const listing of listings) expect(await pagesOf(listing)).toEqual([["bbb", "ddd"], ["shop"]]);
  expect((await v1("listTables")).tables).toMatchObject([{ bucket: "bbb" }, { bucket: "ddd" }, { bucket: "shop" }]);
});

test("a right on indexes shows those alone, through every protocol", async () => {
  const { engine, as } = await keyedServer();
  for (const index of ["aaa", "bbb", "ccc"])
    await engine.indexes.create({ bucket: "shop", index }, { dimension: 2, metric: "cosine", nonFilterableFields: [] });
  const { v1, s3, vectors, tables, rest } = await as("read:shop/aaa", "read:shop/ccc", "read:shop/notes");
  const inV1 =
    (bucket?: string): Parameters<typeof pagesOf>[0] =>
    (after) =>
      v1("listIndexes", given({ bucket, after, limit: 2 })).then((page) => [
        page.indexes.map(({ index }: { index: string }) => index),
        page.next,
      ]);
  const listings: Parameters<typeof pagesOf>[0][] = [
    inV1(),
    inV1("shop"),
    (nextToken) =>
      vectors
        .listIndexes({ vectorBucketName: "shop", nextToken, maxResults: 2 })
        .then((page) => [page.indexes!.map((one) => one.indexName), page.nextToken]),
    (token = "") =>
      rest("GET", `shop/namespaces/vectors/tables?pageSize=2&pageToken=${token}`).then((page) => [
        page.identifiers.map(({ name }: { name: string }) => name),
        page["next-page-token"],
      ]),
  ];
  for (const listing of listings) expect(await pagesOf(listing)).toEqual([["aaa", "ccc"], ["notes"]]);
  expect((await rest("GET", "shop/namespaces")).namespaces).toEqual([["vectors"]]);
  expect((await vectors.listVectorBuckets({})).vectorBuckets).toMatchObject([{ vectorBucketName: "shop" }]);
  expect([(await s3.listBuckets({})).Buckets ?? [], (await tables.listTableBuckets({})).tableBuckets]).toEqual([
    [],
    [],
  ]);
});

test("a table that a policy hides leaves no gap in a page", async () => {
  const { engine, as, admin } = await keyedServer();
  for (const table of ["db.a", "db.b", "db.c", "web.d"])
    await engine.lakehouse.tables.create({ bucket: "shop", table, columns: ["a int"] });
  const { id, tables, rest } = await as("read:shop");
  const tableBucketARN = tableArnOf("shop");
  const resourcePolicy = JSON.stringify({
    Statement: { Effect: "Deny", Principal: { AWS: id }, Action: "*", Resource: "*" },
  });
  await admin.tables.putTablePolicy({ tableBucketARN, namespace: "db", name: "b", resourcePolicy });
  const inTables = (namespace?: string) =>
    pagesOf((continuationToken) =>
      tables
        .listTables({ tableBucketARN, namespace, continuationToken, maxTables: 2 })
        .then((page) => [page.tables!.map(({ name }) => name), page.continuationToken]),
    );
  expect(await inTables()).toEqual([
    ["a", "c"],
    ["t", "d"],
  ]);
  expect(await inTables("db")).toEqual([["a", "c"], ["t"]]);
  const inCatalog = await pagesOf((token = "") =>
    rest("GET", `shop/namespaces/db/tables?pageSize=2&pageToken=${token}`).then((page) => [
      page.identifiers.map(({ name }: { name: string }) => name),
      page["next-page-token"],
    ]),
  );
  expect(inCatalog).toEqual([["a", "c"], ["t"]]);
});

test("the statistics of the store cover only what the caller may read", async () => {
  const { as, engine } = await keyedServer();
  await engine.dropIndex({ bucket: "vault", index: "other" });
  const stats = await (await as("read:shop", "read:vault/notes")).v1("stats");
  expect(stats.indexes.map(({ bucket, index }: Record<string, string>) => `${bucket}/${index}`)).toEqual([
    "shop/notes",
    "shop/other",
    "vault/notes",
  ]);
  expect(stats.buckets).toMatchObject([{ bucket: "shop" }]);
  expect([stats.tables, stats.rest]).toEqual([undefined, undefined]);
  const whole = await (await as("read")).v1("stats");
  expect([whole.indexes.length, whole.buckets.length, whole.tables.storedBytes > 0]).toEqual([4, 2, true]);
});
