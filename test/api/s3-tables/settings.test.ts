import * as sdk from "@aws-sdk/client-s3tables";
import { describe, expect, it } from "vitest";
import { send, signedFor } from "../wire.js";
import { expectRefusal, ORDERS, ORDERS_NAME, serverWithNamespace, tableBucketARN } from "./fixtures.js";

const policyFor = (Action: string) =>
  JSON.stringify({ Statement: [{ Effect: "Allow", Principal: "*", Action, Resource: "*" }] });

describe("policies and tags", () => {
  it("a bucket and a table each keep a policy, which without keys is said not to be enforced", async () => {
    const { tables, create, notices } = await serverWithNamespace();
    await create();
    const [ofBucket, ofTable] = [policyFor("s3tables:*"), policyFor("s3tables:GetTable")];
    await tables.putTableBucketPolicy({ tableBucketARN, resourcePolicy: ofBucket });
    await expectRefusal(tables.getTablePolicy(ORDERS), "NotFoundException", "has no policy");
    await tables.putTablePolicy({ ...ORDERS, resourcePolicy: ofTable });
    for (const resourcePolicy of ["{", "{}", policyFor("x".repeat(20_480))]) {
      await expectRefusal(
        tables.putTablePolicy({ ...ORDERS, resourcePolicy }),
        "BadRequestException",
        "/resourcePolicy",
      );
    }
    expect((await tables.getTablePolicy(ORDERS)).resourcePolicy).toBe(ofTable);
    await tables.deleteTablePolicy(ORDERS);
    await expectRefusal(tables.getTablePolicy(ORDERS), "NotFoundException");
    expect((await tables.getTableBucketPolicy({ tableBucketARN })).resourcePolicy).toBe(ofBucket);
    await tables.deleteTableBucketPolicy({ tableBucketARN });
    await expectRefusal(tables.getTableBucketPolicy({ tableBucketARN }), "NotFoundException");
    expect(notices).toEqual([expect.stringContaining("not enforced"), expect.stringContaining("not enforced")]);
  });

  it("tags are given at creation, added and removed", async () => {
    const { tables } = await serverWithNamespace();
    const tags = { team: "db", "a/b=c": "é" };
    const { arn } = await tables.createTableBucket({ name: "pond", tags });
    const { tableARN } = await tables.createTable({ ...ORDERS, format: "ICEBERG", tags });
    for (const resourceArn of [arn, tableARN]) {
      await tables.tagResource({ resourceArn, tags: { team: "web", constructor: "", x: "1" } });
      await tables.untagResource({ resourceArn, tagKeys: ["a/b=c", "absent"] });
      await tables.untagResource({ resourceArn, tagKeys: ["x"] });
      const many = Object.fromEntries(Array.from({ length: 49 }, (_, i) => [`t${i}`, ""]));
      await expectRefusal(tables.tagResource({ resourceArn, tags: many }), "BadRequestException", "51 tags");
      expect((await tables.listTagsForResource({ resourceArn })).tags).toEqual({ team: "web", constructor: "" });
    }
    await expectRefusal(tables.listTagsForResource({ resourceArn: `${arn}x` }), "NotFoundException");
  });
});

describe("maintenance", () => {
  it("is on by default, and each job's settings are those that Serac then works by", async () => {
    const { tables, create, engine, catalog } = await serverWithNamespace();
    await create();
    const { id } = await catalog.updateTable(ORDERS_NAME, () => ({
      maintenance: { compaction: { maxBacklogFiles: 7 } },
    }));
    const states = async () =>
      Object.values((await tables.getTableMaintenanceJobStatus(ORDERS)).status ?? {}).map(({ status }) => status);
    expect(await states()).toEqual(["Not_Yet_Run", "Not_Yet_Run", "Not_Yet_Run"]);
    expect((await tables.getTableMaintenanceConfiguration(ORDERS)).configuration).toMatchObject({
      icebergCompaction: { status: "enabled" },
      icebergSnapshotManagement: { status: "enabled" },
    });

    const icebergCompaction = {
      status: "enabled",
      settings: { icebergCompaction: { targetFileSizeMB: 256, strategy: "binpack" } },
    } as const;
    const icebergSnapshotManagement = {
      status: "disabled",
      settings: { icebergSnapshotManagement: { minSnapshotsToKeep: 5, maxSnapshotAgeHours: 48 } },
    } as const;
    const icebergUnreferencedFileRemoval = {
      status: "disabled",
      settings: { icebergUnreferencedFileRemoval: { unreferencedDays: 2, nonCurrentDays: 5 } },
    } as const;
    await tables.putTableMaintenanceConfiguration({ ...ORDERS, type: "icebergCompaction", value: icebergCompaction });
    await tables.putTableMaintenanceConfiguration({
      ...ORDERS,
      type: "icebergSnapshotManagement",
      value: icebergSnapshotManagement,
    });
    await tables.putTableBucketMaintenanceConfiguration({
      tableBucketARN,
      type: "icebergUnreferencedFileRemoval",
      value: icebergUnreferencedFileRemoval,
    });

    expect((await tables.getTableMaintenanceConfiguration(ORDERS)).configuration).toEqual({
      icebergCompaction,
      icebergSnapshotManagement,
    });
    expect((await tables.getTableBucketMaintenanceConfiguration({ tableBucketARN })).configuration).toEqual({
      icebergUnreferencedFileRemoval,
    });
    expect(await states()).toEqual(["Not_Yet_Run", "Disabled", "Disabled"]);
    expect(await engine.lakehouse.maintenance.config(id)).toMatchObject({
      compaction: { enabled: true, targetFileSizeMB: 256, maxBacklogFiles: 7 },
      snapshotExpiry: { enabled: false, minSnapshotsToKeep: 5, maxSnapshotAgeHours: 48 },
      orphanCleanup: { enabled: false, olderThanHours: 7 * 24 },
    });
  });

  it.each<[sdk.TableMaintenanceSettings, string]>([
    [{ icebergCompaction: { targetFileSizeMB: 63 } }, "64 to 512"],
    [{ icebergCompaction: { strategy: "z-order" } }, '"z-order", which is not supported'],
    [{ icebergSnapshotManagement: {} }, "but the type is icebergCompaction"],
  ])("refuses %j for compaction", async (settings, cause) => {
    const { tables, create } = await serverWithNamespace();
    await create();
    const request = { ...ORDERS, type: "icebergCompaction", value: { settings } } as const;
    await expectRefusal(tables.putTableMaintenanceConfiguration(request), "BadRequestException", cause);
  });
});

describe("what Serac lacks", () => {
  it("is never taken for granted", async () => {
    const { tables } = await serverWithNamespace();
    const kms = { encryptionConfiguration: { sseAlgorithm: "aws:kms" } } as const;
    const tiering = { storageClassConfiguration: { storageClass: "INTELLIGENT_TIERING" } } as const;
    await expectRefusal(tables.createTableBucket({ name: "pond", ...kms }), "BadRequestException", "aws:kms");
    await expectRefusal(
      tables.createTable({ ...ORDERS, format: "ICEBERG", ...tiering }),
      "BadRequestException",
      "TIERING",
    );
    await expectRefusal(tables.getTable(ORDERS), "NotFoundException");
    const aes = tables.putTableBucketEncryption({
      tableBucketARN,
      encryptionConfiguration: { sseAlgorithm: "AES256" },
    });
    await expectRefusal(aes, "BadRequestException", "--s3-encryption");
    await expectRefusal(tables.getTableBucketEncryption({ tableBucketARN }), "NotFoundException", "has no encryption");
    const { storageClassConfiguration } = await tables.getTableBucketStorageClass({ tableBucketARN });
    expect(storageClassConfiguration).toEqual({ storageClass: "STANDARD" });
    await expectRefusal(
      tables.getTableBucketReplication({ tableBucketARN }),
      "NotImplemented",
      "GetTableBucketReplication",
    );
  });

  it("is refused by name, and every other operation of the SDK's model has a route", async () => {
    const { url } = await serverWithNamespace();
    // The SDK describes an operation as [9, namespace, name, traits, …].
    const operations = Object.values<unknown>(sdk).filter(
      (schema): schema is [9, string, string, { http: [string, string] }] => Array.isArray(schema) && schema[0] === 9,
    );
    expect(operations.length).toBeGreaterThan(60);
    for (const [, , name, { http }] of operations) {
      const path = http[1].replace(/\{\w+\}/g, "x");
      const { status, json } = await send(url, path, { method: http[0], headers: signedFor("s3tables") });
      if (status === 501) expect(json().message).toBe(`Serac does not support ${name}`);
      else expect(status, name).toBe(name === "ListTableBuckets" ? 200 : 400);
    }
  });
});
