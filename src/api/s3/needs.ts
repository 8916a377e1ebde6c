import type { ActionOf } from "../../access/actions.js";
import { type Need, needsOn } from "../../access/rights.js";
import { copySourceIn } from "./conditions.js";
import { bypassIn } from "./locks.js";
import type { Operation } from "./operation.js";
import type { S3Request } from "./request.js";

type Action = ActionOf<"s3">;

/** What AWS calls the same act on a named version. */
const ON_VERSION: Partial<Record<Action, Action>> = {
  "s3:GetObject": "s3:GetObjectVersion",
  "s3:GetObjectAcl": "s3:GetObjectVersionAcl",
  "s3:GetObjectAttributes": "s3:GetObjectVersionAttributes",
  "s3:GetObjectTagging": "s3:GetObjectVersionTagging",
  "s3:PutObjectAcl": "s3:PutObjectVersionAcl",
  "s3:PutObjectTagging": "s3:PutObjectVersionTagging",
  "s3:DeleteObject": "s3:DeleteObjectVersion",
  "s3:DeleteObjectTagging": "s3:DeleteObjectVersionTagging",
};

/** A header with which a write does the work of another operation too. */
const BY_HEADER: readonly (readonly [header: string, Action])[] = [
  ["x-amz-tagging", "s3:PutObjectTagging"],
  ["x-amz-object-lock-mode", "s3:PutObjectRetention"],
  ["x-amz-object-lock-legal-hold", "s3:PutObjectLegalHold"],
];

export function onVersion(action: Action, versionId: string | undefined): Action {
  return versionId === undefined ? action : (ON_VERSION[action] ?? action);
}

/** All that the request's first line and headers tell. */
export function needsOf({ action, on, copies, parameters }: Operation, request: S3Request): Need[] {
  const { bucket, key, query, headers } = request;
  if (action === "filtered") return [];
  // DeleteObjects asks for itself, key by key.
  if (on === "bucket" && action === "s3:DeleteObject") return [];
  if (on === "bucket")
    return [{ action, bucket, prefix: parameters?.includes("prefix") ? (query.get("prefix") ?? "") : undefined }];
  const actions = [onVersion(action, query.get("versionId"))];
  if (action === "s3:GetObjectAttributes") actions.push(onVersion("s3:GetObject", query.get("versionId")));
  for (const [header, further] of BY_HEADER) if (headers.has(header)) actions.push(further);
  if (bypassIn(request).bypassGovernance) actions.push("s3:BypassGovernanceRetention");
  const needs = needsOn({ bucket, key }, ...actions);
  if (!copies) return needs;
  const source = copySourceIn(request);
  return [...needs, { action: onVersion("s3:GetObject", source.versionId), bucket: source.bucket, key: source.key }];
}
