import { z } from "zod";
import { hasCode, quote, unless } from "../../base/errors.js";
import type { Catalog } from "../../tables/catalog/catalog.js";
import { joinDotted } from "../../tables/catalog/names.js";
import type { TableRecord } from "../../tables/catalog/records.js";
import { positionOfTable } from "../../tables/catalog/table-records.js";
import { canonicalFolder, canonicalPath, isWithin } from "../../tables/files/paths.js";
import { inParallel } from "../../tables/table-files.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { optional } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { tokenOf } from "../aws-json/page-tokens.js";
import { shownPage, showsTable } from "../rights/listings.js";
import { admitPlaces } from "../rights/table-places.js";
import { ACCOUNT, bucketArn, tableArn, tableArnOf } from "./arns.js";
import { definitionOf, metadataMember } from "./definition.js";
import {
  inBucket,
  inNamespace,
  isoTime,
  newTableName,
  ofTable,
  pageMembers,
  pageOf,
  pageSize,
  tableNameOf,
  versionToken,
} from "./members.js";
import { tableOfArn } from "./resources.js";
import { type Route, TABLE } from "./route.js";
import { attributesOf, creationMembers } from "./storage.js";

const METADATA_FILE = /\.metadata\.json(?:\.gz)?$/;
const text = optional(z.string());

/** The tables are of one bucket. */
async function summariesOf(
  catalog: Catalog,
  region: string,
  bucket: string,
  tables: readonly TableRecord[],
): Promise<object[]> {
  const { id: tableBucketId } = await catalog.getBucket(bucket);
  const namespaces = new Map(tables.map(({ name }) => [joinDotted(name.namespace), name.namespace]));
  const namespaceIds = new Map(
    await inParallel(namespaces, async ([key, namespace]) => {
      const record = await catalog.getNamespace({ bucket, namespace }).catch(unless("not_found"));
      return [key, record?.id] as const;
    }),
  );
  return tables.map((table) => ({
    namespace: table.name.namespace,
    name: table.name.name,
    type: "customer",
    tableARN: tableArnOf(region, table),
    createdAt: isoTime(table.createdAtMs),
    modifiedAt: isoTime(table.modifiedAtMs),
    namespaceId: namespaceIds.get(joinDotted(table.name.namespace)),
    tableBucketId,
  }));
}

function locationsOf({ versionToken, metadataLocation, location }: TableRecord): object {
  return { versionToken, metadataLocation, warehouseLocation: location };
}

const createTable = operation(
  {
    ...inNamespace,
    name: newTableName,
    format: z.enum(["ICEBERG"]),
    metadata: optional(metadataMember),
    ...creationMembers,
  },
  async (input, call) => {
    const definition = input.metadata && definitionOf(input.metadata);
    await admitPlaces(call.permit, definition?.location, definition?.properties);
    const table = await call.engine.lakehouse.catalog.createTable(
      tableNameOf(input),
      definition,
      attributesOf(call, input),
    );
    return { tableARN: tableArnOf(call.region, table), versionToken: table.versionToken };
  },
);

const getTable = operation(
  { tableArn: optional(tableArn), tableBucketARN: optional(bucketArn), namespace: text, name: text },
  async ({ tableArn, tableBucketARN, namespace, name }, { engine, region }) => {
    const { catalog } = engine.lakehouse;
    const find = (): Promise<TableRecord> => {
      if (tableArn && (tableBucketARN ?? namespace ?? name) === undefined) return tableOfArn(catalog, tableArn);
      if (tableArn || tableBucketARN === undefined || namespace === undefined || name === undefined) {
        refuseField("/tableArn", "or else all of tableBucketARN, namespace and name must be given");
      }
      return catalog.getTable(tableNameOf({ tableBucketARN, namespace, name }));
    };
    const table = await find();
    const [summary] = await summariesOf(catalog, region, table.name.bucket, [table]);
    const owners = { createdBy: ACCOUNT, modifiedBy: ACCOUNT, ownerAccountId: ACCOUNT };
    return { ...summary, ...locationsOf(table), ...owners, format: "ICEBERG" };
  },
);

const listTables = operation(
  { ...inBucket, namespace: text, ...pageMembers, maxTables: pageSize },
  async ({ tableBucketARN: bucket, namespace, ...input }, { engine, permit, region }) => {
    const { catalog } = engine.lakehouse;
    const listing = ["tables", bucket, namespace];
    const within = { bucket, namespace: namespace === undefined ? undefined : [namespace] };
    const { items, next } = await shownPage<TableRecord>(
      permit,
      {
        read: (page) => catalog.listTables(within, { ...page, prefix: input.prefix }),
        positionOf: ({ name }) => positionOfTable(within, name),
        shows: ({ name }) => showsTable(permit, name),
      },
      pageOf(listing, input, input.maxTables),
    );
    return { tables: await summariesOf(catalog, region, bucket, items), continuationToken: tokenOf(listing, next) };
  },
);

const renameTable = operation(
  { ...ofTable, newNamespaceName: text, newName: optional(newTableName), versionToken: optional(versionToken) },
  (input, { engine }) => {
    const { newNamespaceName: namespace = input.namespace, newName: name = input.name } = input;
    if ((input.newNamespaceName ?? input.newName) === undefined) {
      refuseField("/newName", "is missing; give it or newNamespaceName");
    }
    const to = tableNameOf({ ...input, namespace, name });
    return engine.lakehouse.catalog.renameTable(tableNameOf(input), to, input.versionToken);
  },
);

const deleteTable = operation({ ...ofTable, versionToken: optional(versionToken) }, async (input, { engine }) => {
  const { catalog } = engine.lakehouse;
  const { name, isRegistered } = await catalog.getTable(tableNameOf(input));
  // Another catalog may still know the files of a registered table.
  await catalog.dropTable(name, { purge: !isRegistered, versionToken: input.versionToken });
});

const getMetadataLocation = operation(ofTable, async (input, { engine }) =>
  locationsOf(await engine.lakehouse.catalog.getTable(tableNameOf(input))),
);

const updateMetadataLocation = operation(
  { ...ofTable, versionToken, metadataLocation: z.string() },
  async ({ metadataLocation, ...input }, call) => {
    const { catalog } = call.engine.lakehouse;
    const { name, location } = await catalog.getTable(tableNameOf(input));
    if (
      !isWithin(canonicalPath(metadataLocation), canonicalFolder(location)) ||
      !METADATA_FILE.test(metadataLocation)
    ) {
      const rule = `must begin with the warehouse location ${quote(location)} and end with .metadata.json or .metadata.json.gz`;
      refuseField("/metadataLocation", rule);
    }
    const { record, warning } = await catalog
      .setMetadataLocation(name, metadataLocation, input.versionToken, call.permit.admit)
      .catch((error: unknown) => {
        if (!hasCode(error, "corrupt") || error.objectKey !== metadataLocation) throw error;
        return refuseField("/metadataLocation", `names no usable file: ${error.message}`);
      });
    if (warning !== undefined) call.warn(warning);
    const tableARN = tableArnOf(call.region, record);
    return {
      name: name.name,
      namespace: name.namespace,
      tableARN,
      versionToken: record.versionToken,
      metadataLocation,
    };
  },
);

export const tableRoutes: Route[] = [
  ["CreateTable", "PUT", "/tables/:tableBucketARN/:namespace", 200, createTable],
  ["GetTable", "GET", "/get-table", 200, getTable],
  ["ListTables", "GET", "/tables/:tableBucketARN", 200, listTables],
  ["RenameTable", "PUT", `${TABLE}/rename`, 204, renameTable],
  ["DeleteTable", "DELETE", TABLE, 204, deleteTable],
  ["GetTableMetadataLocation", "GET", `${TABLE}/metadata-location`, 200, getMetadataLocation],
  ["UpdateTableMetadataLocation", "PUT", `${TABLE}/metadata-location`, 200, updateMetadataLocation],
];
