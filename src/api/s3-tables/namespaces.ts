import type { BucketRecord, NamespaceRecord } from "../../tables/catalog/records.js";
import { list } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { tokenOf } from "../aws-json/page-tokens.js";
import { ACCOUNT, bucketArnOf } from "./arns.js";
import { inBucket, inNamespace, isoTime, newNamespaceName, pageMembers, pageOf, pageSize } from "./members.js";
import type { Route } from "./route.js";

const NAMESPACES = "/namespaces/:tableBucketARN";

function summaryOf(bucket: BucketRecord, { id, namespace, createdAtMs }: NamespaceRecord): object {
  const owners = { createdBy: ACCOUNT, ownerAccountId: ACCOUNT };
  return { namespace, createdAt: isoTime(createdAtMs), ...owners, namespaceId: id, tableBucketId: bucket.id };
}

const createNamespace = operation(
  { ...inBucket, namespace: list(newNamespaceName, 1, 1) },
  async ({ tableBucketARN: bucket, namespace }, { engine, region }) => {
    await engine.lakehouse.catalog.createNamespace({ bucket, namespace });
    return { tableBucketARN: bucketArnOf(region, bucket), namespace };
  },
);

const getNamespace = operation(inNamespace, async ({ tableBucketARN: bucket, namespace }, { engine }) => {
  const { catalog } = engine.lakehouse;
  return summaryOf(await catalog.getBucket(bucket), await catalog.getNamespace({ bucket, namespace: [namespace] }));
});

const listNamespaces = operation(
  { ...inBucket, ...pageMembers, maxNamespaces: pageSize },
  async (input, { engine }) => {
    const { catalog } = engine.lakehouse;
    const bucket = await catalog.getBucket(input.tableBucketARN);
    const listing = ["namespaces", bucket.id];
    const page = pageOf(listing, input, input.maxNamespaces);
    const { items, next } = await catalog.listNamespaces({ bucket: bucket.name, namespace: [] }, page);
    return { namespaces: items.map((item) => summaryOf(bucket, item)), continuationToken: tokenOf(listing, next) };
  },
);

const deleteNamespace = operation(inNamespace, ({ tableBucketARN: bucket, namespace }, { engine }) =>
  engine.lakehouse.catalog.dropNamespace({ bucket, namespace: [namespace] }),
);

export const namespaceRoutes: Route[] = [
  ["CreateNamespace", "PUT", NAMESPACES, 200, createNamespace],
  ["ListNamespaces", "GET", NAMESPACES, 200, listNamespaces],
  ["GetNamespace", "GET", `${NAMESPACES}/:namespace`, 200, getNamespace],
  ["DeleteNamespace", "DELETE", `${NAMESPACES}/:namespace`, 204, deleteNamespace],
];
