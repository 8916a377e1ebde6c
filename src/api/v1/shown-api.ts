// The operations of `/v1` as one caller has them: on its view of the engine, and listing only what it may read.
import { allows } from "../../access/grants.js";
import type { Api } from "../../contract/api.js";
import type { OperationName } from "../../contract/endpoints.js";
import type { ListTablesReply } from "../../engine/lakehouse/tables/requests.js";
import { measureStorage } from "../../engine/stats/stats.js";
import { MAX_PAGE } from "../../objects/limits.js";
import { parseTableName } from "../../tables/catalog/names.js";
import { shownOf, shownPage, showsBucket, showsIndex, showsTable } from "../rights/listings.js";
import type { Permit } from "../rights/permit.js";
import { OPERATIONS } from "./implementation.js";

export function operationFor(permit: Permit, name: OperationName): Api[OperationName] {
  const filtered: Partial<Api> = permit.allowsAll ? {} : listings(permit);
  return filtered[name] ?? OPERATIONS[name](permit.engine, permit.caller);
}

function listings(permit: Permit) {
  const whole = <Name extends OperationName>(name: Name): Api[Name] => OPERATIONS[name](permit.engine, permit.caller);
  const shownTables = async ({ tables }: ListTablesReply): Promise<ListTablesReply> => ({
    tables: await shownOf(tables, ({ bucket, table }) => showsTable(permit, parseTableName(bucket, table))),
  });
  return {
    async listIndexes({ bucket, after, limit = MAX_PAGE }) {
      const { items: indexes, next } = await shownPage(
        permit,
        {
          read: (page) =>
            whole("listIndexes")({ bucket, ...page }).then(({ indexes, next }) => ({ items: [...indexes], next })),
          positionOf: (name) => (bucket === undefined ? `${name.bucket}/${name.index}` : name.index),
          shows: (name) => showsIndex(permit, name),
        },
        { after, limit },
      );
      return { indexes, ...(next && { next }) };
    },
    async listBuckets({ after, limit = MAX_PAGE }) {
      const { items: buckets, next } = await shownPage(
        permit,
        {
          read: (page) => whole("listBuckets")(page).then(({ buckets, next }) => ({ items: [...buckets], next })),
          positionOf: ({ bucket }) => bucket,
          shows: ({ bucket }) => showsBucket(permit, bucket),
        },
        { after, limit },
      );
      return { buckets, ...(next && { next }) };
    },
    listTables: (request) => whole("listTables")(request).then(shownTables),
    listBucketTables: (name) => whole("listBucketTables")(name).then(shownTables),
    async listDerived(request) {
      const { indexes, kept } = await whole("listDerived")(request);
      const mayRead = ({ vectorBucket: bucket, index }: (typeof indexes)[number]): Promise<boolean> =>
        permit.allows({ action: "s3vectors:GetVectors", bucket, index });
      return { indexes: await shownOf(indexes, mayRead), kept };
    },
    stats(request) {
      const { parts, indexes, objects } = permit.engine;
      const sight = {
        showsIndex: showsIndex.bind(undefined, permit),
        showsBucket: showsBucket.bind(undefined, permit),
        showsRest: allows(permit.caller.grants, "read", {}),
      };
      return measureStorage({ vectors: parts.vectors, indexes, objects, sight }, request);
    },
  } satisfies Partial<Api>;
}
