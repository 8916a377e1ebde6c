import { Agent } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { POLICY_DELAY_MS } from "../../../src/api/rights/standings.js";
import { startServer } from "../../../src/api/server.js";
import { seededRandom } from "../../../src/base/random.js";
import { SteppedClock } from "../../engine/stepped-clock.js";
import { testCertificate } from "../../support/certificates.js";
import { testFolder } from "../../support/engines.js";
import { formsOf, testKey } from "../../support/keys.js";
import { testServer } from "../../support/servers.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { expectRefusal, serverWithBucket, testS3Client } from "../s3/fixtures.js";
import {
  type Clients,
  clientsOf,
  expectForbidden,
  grant,
  keyedServer,
  outcomeOf,
  tableArnOf,
  vectorArnOf,
} from "./fixtures.js";
import { casesOn } from "./operations.js";

const NOTES = { bucket: "shop", index: "notes" };
const ORDERS = { tableBucketARN: tableArnOf("shop"), namespace: "db", name: "t" };
const statement = (Effect: string, AWS: string, Action: string | string[], Resource = "*") => ({
  Effect,
  Principal: { AWS },
  Action,
  Resource,
});
const policyOf = (...Statement: object[]) => JSON.stringify({ Version: "2012-10-17", Statement });

function putEverywhere({ s3, vectors, tables }: Clients, policy: string) {
  return Promise.all([
    s3.putBucketPolicy({ Bucket: "shop", Policy: policy }),
    vectors.putVectorBucketPolicy({ vectorBucketName: "shop", policy }),
    tables.putTableBucketPolicy({ tableBucketARN: tableArnOf("shop"), resourcePolicy: policy }),
  ]);
}

test("a Deny of everything binds every operation on the bucket in every protocol, but a server admin can mend it", async () => {
  const { as, admin } = await keyedServer();
  const owner = await as("admin:shop");
  await putEverywhere(admin, policyOf({ Sid: "Closed", ...statement("Deny", "*", "*") }));
  for (const { name, call } of casesOn("shop").filter(({ on }) => on === "index" || on === "bucket")) {
    const denied = {
      status: 403,
      message: /head/i.test(name) ? expect.any(String) : expect.stringContaining('statement "Closed"'),
    };
    expect(await outcomeOf(call(owner)), name).toEqual(denied);
    if (!/(Bucket|Table)Policy$/.test(name)) expect(await outcomeOf(call(admin)), name).toEqual(denied);
  }
  expect((await admin.v1("listIndexes")).indexes).toMatchObject([{ bucket: "vault" }, { bucket: "vault" }]);
  expect((await admin.s3.getBucketPolicy({ Bucket: "shop" })).Policy).toContain("Closed");
  await admin.s3.deleteBucketPolicy({ Bucket: "shop" });
  await admin.vectors.deleteVectorBucketPolicy({ vectorBucketName: "shop" });
  await admin.tables.deleteTableBucketPolicy(ORDERS);
  await Promise.all([
    owner.v1("count", NOTES),
    owner.v1("listObjects", { bucket: "shop" }),
    owner.tables.getTable(ORDERS),
  ]);
});

test("a Deny of reading an index's vectors closes every way to them", async () => {
  const { as, admin, engine } = await keyedServer();
  const { id, v1, rest, s3, vectors, tables } = await as("admin:shop");
  const { metadataLocation } = await engine.lakehouse.indexTables.load(NOTES);
  const [, , Bucket, ...key] = metadataLocation.split("/");
  const policy = policyOf(
    statement("Deny", `arn:aws:iam::000000000000:user/${id}`, "s3vectors:Get*s", `${vectorArnOf("shop")}/index/no?es`),
  );
  await admin.vectors.putVectorBucketPolicy({ vectorBucketName: "shop", policy });
  // A table with no metadata must not stand in for the index.
  await tables.createNamespace({ ...ORDERS, namespace: ["vectors"] });
  await tables.createTable({ ...ORDERS, namespace: "vectors", name: "notes", format: "ICEBERG" });
  const query = { vectorBucketName: "shop", indexName: "notes", queryVector: { float32: [1, 0] }, topK: 1 };
  for (const call of [
    () => vectors.getVectors({ ...query, keys: ["a"] }),
    () => vectors.queryVectors({ ...query, returnMetadata: true }),
    () => vectors.listVectors({ ...query, returnData: true }),
    () => v1("query", { ...NOTES, vector: [1, 0] }),
    () => v1("exportArrow", NOTES),
    () => v1("delete", { ...NOTES, where: "word = 'shop'" }),
    () => v1("scanTable", { bucket: "shop", table: "vectors.notes" }),
    () => v1("count", { ...NOTES, index: "other", where: "word IN (SELECT key FROM vectors.notes)" }),
    () =>
      v1("putLink", { ...NOTES, index: "copy", source: { bucket: "shop", table: "vectors.notes" }, vector: "vector" }),
    () => rest("GET", "shop/namespaces/vectors/tables/notes"),
    () => s3.getObject({ Bucket, Key: key.join("/") }),
  ])
    await expectForbidden(call(), "a policy denies s3vectors:GetVectors");
  expect((await vectors.queryVectors(query)).vectors).toEqual([{ key: "a" }]);
  await v1("count", { ...NOTES, index: "other" });
  await admin.v1("count", NOTES);
});

test("a table's policy follows it through a rename, and covers its files", async () => {
  const { as, admin, shopTable } = await keyedServer();
  const { id, v1, s3, rest } = await as("write:shop");
  const { tableARN } = await admin.tables.getTable(ORDERS);
  await admin.tables.putTablePolicy({
    ...ORDERS,
    resourcePolicy: policyOf(statement("Deny", id, "s3tables:GetTableData", tableARN)),
  });
  await v1("renameTable", { bucket: "shop", table: "db.t", to: "db.u" });
  await expectForbidden(v1("scanTable", { bucket: "shop", table: "db.u" }), "a policy denies");
  await expectForbidden(rest("GET", "shop/namespaces/db/tables/u"), "a policy denies");
  await expectForbidden(s3.listObjectsV2({ Bucket: shopTable.metadata.location.slice(5) }), "a policy denies");
  await expectForbidden(
    rest("POST", "shop/namespaces/db/register", { name: "v", "metadata-location": shopTable.metadataLocation }),
    "a policy denies",
  );
});

test("an Allow adds to a key's grants and its tokens', but not to a token that was given its own", async () => {
  const { as, admin, url } = await keyedServer();
  const guest = await as("read:vault");
  const Policy = policyOf(
    statement("Allow", guest.id, ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"], "arn:aws:s3:::shop/in/*"),
    statement("Deny", "*", "s3:*Object", "arn:aws:s3:::shop/*.key"),
  );
  await admin.s3.putBucketPolicy({ Bucket: "shop", Policy });
  await admin.tables.putTablePolicy({
    ...ORDERS,
    resourcePolicy: policyOf(statement("Allow", guest.id, "s3tables:Get*")),
  });
  const object = { Bucket: "shop", Key: "in/a" };
  await guest.s3.putObject({ ...object, Body: "a" });
  expect(await guest.v1("getObject", { bucket: "shop", key: "in/a" })).toBe("a");
  expect((await guest.v1("scanTable", { bucket: "shop", table: "db.t" })).rows).toEqual([{ word: "shop" }]);
  await expectForbidden(guest.s3.getObject({ ...object, Key: "a.txt" }), "lacks the right");
  await expectForbidden(guest.s3.putObject({ ...object, Key: "in/b.key", Body: "" }), "statement 2");
  await expectForbidden(guest.s3.listObjectsV2(object));
  // A table there could read and delete what is denied.
  await expectForbidden(
    admin.v1("createTable", { bucket: "shop", table: "db.u", columns: ["a int"], location: "s3://shop/u" }),
    "statement 2",
  );

  const tokenWith = async (wishes: Record<string, unknown>) =>
    clientsOf(url, formsOf((await guest.v1("createToken", wishes)).credentials));
  await (await tokenWith({})).s3.headObject(object);
  await expectForbidden((await tokenWith({ grants: [grant("read:vault")] })).s3.getObject(object));

  const Objects = ["a.txt", "in/a"].map((Key) => ({ Key }));
  expect(await guest.s3.deleteObjects({ Bucket: "shop", Delete: { Objects } })).toMatchObject({
    Deleted: [{ Key: "in/a" }],
    Errors: [{ Key: "a.txt", Code: "AccessDenied" }],
  });
});

test("a condition goes by each request's own connection, in every protocol and in a subquery", async () => {
  const { admin, engine, url } = await keyedServer();
  const { cert, key: tlsKey } = testCertificate();
  const secure = await startServer(engine, { port: 0, tls: { cert, key: tlsKey } });
  onTestFinished(() => secure.close());
  const key = await testKey(engine, { grants: [grant("read:shop"), grant("read:vault")] });
  const { s3, v1, rest } = clientsOf(url, key);
  const requestHandler = { httpsAgent: new Agent({ ca: cert }) };
  const object = { Bucket: "shop", Key: "a.txt" };
  const calls = [
    () => s3.getObject(object),
    () => v1("count", NOTES),
    () => rest("GET", "shop/namespaces/db/tables/t"),
    () => v1("count", { ...NOTES, where: "word IN (SELECT word FROM db.t)" }),
  ];
  const denyIf = (Condition: object) => policyOf({ ...statement("Deny", "*", "*"), Condition });

  await putEverywhere(admin, denyIf({ Bool: { "aws:SecureTransport": "false" } }));
  await testS3Client(secure.url, { credentials: key.credentials, requestHandler }).headObject(object);
  for (const call of calls) await expectForbidden(call(), "a policy denies");
  await putEverywhere(admin, denyIf({ NotIpAddress: { "aws:SourceIp": "127.0.0.0/8" } }));
  for (const call of calls) await call();
  expect((await v1("listIndexes", { bucket: "shop" })).indexes).toHaveLength(2);
  await admin.tables.putTablePolicy({
    ...ORDERS,
    resourcePolicy: denyIf({ IpAddress: { "aws:SourceIp": "127.0.0.1" } }),
  });
  await expectForbidden(calls[3]!(), "a policy denies s3tables:GetTableData");
});

test("a change holds on its own node at once, and on another within the stated time, at no cost to a warm request", async () => {
  const clock = new SteppedClock();
  const store = new MemoryStore(clock);
  const first = await keyedServer({ store, runtime: { clock, random: seededRandom(1) } });
  const second = await testServer({ store, runtime: { clock, random: seededRandom(2) }, cacheFolder: testFolder() });
  const key = await testKey(first.engine, { grants: [grant("read:shop")] });
  const [near, far] = [clientsOf(first.url, key), clientsOf(second.url, key)];
  const count = (clients: Clients) => clients.v1("count", { ...NOTES, maxStalenessMs: 60_000 });
  await Promise.all([count(near), count(far)]);
  const reads: string[] = [];
  const get = store.get.bind(store);
  store.get = (name, ...rest) => (reads.push(name), get(name, ...rest));
  await count(far);
  expect(reads).toEqual([]);

  const policy = policyOf(statement("Deny", key.id, "*"));
  await first.admin.http("POST", "/PutVectorBucketPolicy", JSON.stringify({ vectorBucketName: "shop", policy }));
  await expectForbidden(count(near));
  await clock.advance(POLICY_DELAY_MS);
  await expectForbidden(count(far));
});

test("a policy that cannot be enforced is refused, and one on a server without keys comes with a warning", async () => {
  const { s3, notices } = await serverWithBucket();
  const good = statement("Deny", "*", "s3:GetObject", "arn:aws:s3:::docs/*");
  const Condition = { StringLike: { "aws:Referer": "https://app.test/*" } };
  await s3.putBucketPolicy({ Bucket: "docs", Policy: policyOf(good) });
  expect(notices).toEqual([expect.stringContaining("not enforced: this server has no keys")]);
  const refused = s3.putBucketPolicy({ Bucket: "docs", Policy: policyOf(good, { ...good, Condition }) });
  await expectRefusal(refused, "MalformedPolicy", 400, '"aws:Referer" in statement 2');
  expect((await s3.getBucketPolicy({ Bucket: "docs" })).Policy).toBe(policyOf(good));
});
