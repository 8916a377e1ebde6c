import { describe, expect, it } from "vitest";
import { expectRefusal, serverWithBucket } from "./fixtures.js";

const ID = "01936b1e-7c00-7000-8000-000000000001";
const Bucket = `${ID}--table-s3`;

describe("the hidden bucket of a table", () => {
  it("shares its files with the catalog, and is not listed", async () => {
    const { engine, s3 } = await serverWithBucket();
    const { locations } = engine.lakehouse;
    const location = await locations.newLocation(ID);
    await s3.putObject({ Bucket, Key: "data/a", Body: "theirs" });
    await locations.files.write(`${location}/data/b`, Buffer.from("ours"));
    expect(Buffer.from(await locations.files.read(`${location}/data/a`)).toString()).toBe("theirs");
    expect(await (await s3.getObject({ Bucket, Key: "data/b" })).Body?.transformToString()).toBe("ours");
    await s3.deleteObjects({ Bucket, Delete: { Objects: [{ Key: "data/a" }] } });
    expect((await s3.listObjectsV2({ Bucket })).Contents?.map(({ Key }) => Key)).toEqual(["data/b"]);
    expect((await s3.listBuckets({})).Buckets?.map(({ Name }) => Name)).toEqual(["docs"]);
  });

  it("cannot be made, deleted, configured or locked by a client", async () => {
    const { engine, s3 } = await serverWithBucket();
    await expectRefusal(s3.createBucket({ Bucket }), "AccessDenied", 403, "holds a table's files");
    await expectRefusal(s3.createBucket({ Bucket: "mine--table-s3" }), "InvalidBucketName", 400);
    await expectRefusal(s3.putObject({ Bucket, Key: "a", Body: "a" }), "NoSuchBucket", 404);
    await engine.lakehouse.locations.newLocation(ID);
    const Rules = [{ Status: "Enabled" as const, Filter: {}, Expiration: { Days: 1 } }];
    const calls = [
      () => s3.deleteBucket({ Bucket }),
      () => s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: "Enabled" } }),
      () => s3.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } }),
      () => s3.putObject({ Bucket, Key: "a", Body: "a", ObjectLockLegalHoldStatus: "ON" }),
      () => s3.putObjectLegalHold({ Bucket, Key: "a", LegalHold: { Status: "ON" } }),
    ];
    for (const call of calls) await expectRefusal(call(), "AccessDenied", 403, "holds a table's files");
    const policy = { bucket: Bucket, vectorBucket: "docs", index: "chunks" };
    await expect(engine.policies.setEmbeddingPolicy(policy)).rejects.toThrow("holds a table's files");
  });
});
