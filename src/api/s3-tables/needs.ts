import type { FastifyRequest } from "fastify";
import { RIGHT_OF } from "../../access/actions.js";
import type { Target } from "../../access/rights.js";
import { isJsonObject } from "../../base/json.js";
import { type Guard, NO_NEEDS } from "../rights/route-access.js";
import { parseArn } from "./arns.js";
import { tableNameOf } from "./members.js";
import type { OperationName } from "./route.js";

export function accessOf(operation: OperationName): Guard {
  const named = { protocol: "s3tables", operation } as const;
  if (operation === "ListTableBuckets") return { ...named, right: "read", needs: NO_NEEDS };
  const action = `s3tables:${operation}` as const;
  // Its handler demands it, since the bucket's name is in the body.
  if (operation === "CreateTableBucket") return { ...named, right: RIGHT_OF[action], needs: NO_NEEDS };
  // A query may hold any name, so only those count that the operation reads.
  const targetIn = ({ params, query }: FastifyRequest): Target =>
    operation === "GetTable" ? targetOf(query, "tableArn") : targetOf(params, "resourceArn");
  return { ...named, right: RIGHT_OF[action], needs: (request) => [{ ...targetIn(request), action }] };
}

/** An ARN that names nothing stands for the whole server, and the operation then says what is wrong with it. */
function targetOf(members: unknown, ownArn: string): Target {
  const text = (name: string): string | undefined => {
    const value = isJsonObject(members) ? members[name] : undefined;
    return typeof value === "string" ? value : undefined;
  };
  const { bucket, tableId } = parseArn(text(ownArn) ?? text("tableBucketARN") ?? "") ?? {};
  if (bucket === undefined) return {};
  if (tableId !== undefined) return { bucket, table: { id: tableId } };
  const [namespace, name] = [text("namespace"), text("name")];
  if (namespace === undefined || name === undefined) return { bucket };
  return { bucket, table: tableNameOf({ tableBucketARN: bucket, namespace, name }) };
}
