// Whether a caller may do one thing. It is allowed by a grant or by a policy, unless a policy denies it.
import { quote } from "../base/errors.js";
import { formatTableName, type TableName } from "../tables/catalog/names.js";
import { splitS3Path } from "../tables/files/paths.js";
import {
  type ActionName,
  isOnItem,
  POLICY_ACTIONS,
  RESTRICTED_ACTIONS,
  RIGHT_OF,
  type Service,
  serviceOf,
} from "./actions.js";
import type { Caller } from "./caller.js";
import { allows } from "./grants.js";
import { type Act, type Extent, findStatement, type Policy, resourceName } from "./policy.js";

/** What is acted on. With no bucket, the whole server. */
export interface Target {
  readonly bucket?: string;
  readonly index?: string;
  readonly key?: string;
  readonly table?: TableName | { readonly id: string };
  /** Of a listing of objects. */
  readonly prefix?: string;
  /** On some or all of what the bucket holds; with a `key`, of the objects whose keys begin so. */
  readonly extent?: Extent;
  /** Its name in a refusal, if the true one would tell the caller something. */
  readonly shownAs?: string;
}

export interface Need extends Target {
  readonly action: ActionName;
}

/** What the store says of a need's target. */
export interface Standing {
  /** The bucket's, and the table's. */
  readonly policies: readonly Policy[];
  readonly tableId?: string;
}

export const NO_POLICY: Standing = { policies: [] };

const BUCKET_KINDS: Readonly<Record<Service, string>> = {
  s3: "bucket",
  s3vectors: "vector bucket",
  s3tables: "table bucket",
};

export function needsOn(target: Target, ...actions: ActionName[]): Need[] {
  return actions.map((action) => ({ ...target, action }));
}

/** Why the caller may not, or undefined if it may. A missing right is told first, since it reveals nothing. */
export function refusalOf(caller: Caller, need: Need, standing: Standing): string | undefined {
  const { action } = need;
  if (caller.restriction && !RESTRICTED_ACTIONS.has(action))
    return `a caller with security labels or a tenant filter cannot do ${action} on ${describeTarget(need)}`;
  const act = standing.policies.length > 0 ? actOf(caller, need, standing) : undefined;
  const find = (effect: "Allow" | "Deny") =>
    act && standing.policies.map((policy) => findStatement(policy, effect, act)).find(Boolean);
  // A token that was given grants of its own has no more than those.
  if (!isGranted(caller, need) && (caller.isNarrowed || !find("Allow")))
    return `${describeCaller(caller)} lacks the right "${RIGHT_OF[action]}" on ${describeTarget(need)} (${action})`;
  const denial = find("Deny");
  return (
    denial && `a policy denies ${action} on ${describeTarget(need)} to ${describeCaller(caller)}, in ${denial.name}`
  );
}

export function isDenied(caller: Caller, need: Need, standing: Standing): boolean {
  const act = actOf(caller, need, standing);
  return act !== undefined && standing.policies.some((policy) => findStatement(policy, "Deny", act));
}

/** If so, no policy is asked, and none needs to be readable. */
export function isAbovePolicies({ grants }: Caller, { action }: Need): boolean {
  return POLICY_ACTIONS.has(action) && allows(grants, "admin", {});
}

/** Whether credentials that are for files at these places reach what a request names. */
export function isAtLocations(locations: readonly string[], { action, bucket, key, prefix }: Need): boolean {
  if (serviceOf(action) !== "s3" || RIGHT_OF[action] === "admin") return false;
  const name = key ?? prefix;
  return locations.some((location) => {
    const place = splitS3Path(location);
    if (!place || place.bucket !== bucket) return false;
    // A listing's prefix must end the folder's name, or it would show the folder's siblings.
    return name === undefined || place.key === "" || key === place.key || name.startsWith(`${place.key}/`);
  });
}

function isGranted({ grants }: Caller, { action, bucket, index, extent }: Need): boolean {
  const right = RIGHT_OF[action];
  if (allows(grants, right, { bucket, index })) return true;
  const isMetByAnIndex = extent === "some" && serviceOf(action) !== "s3";
  return isMetByAnIndex && grants.some((grant) => grant.bucket === bucket && allows([grant], right, grant));
}

function actOf({ keyId, connection }: Caller, need: Need, { tableId }: Standing): Act | undefined {
  const { action, bucket, index, key, table } = need;
  const service = serviceOf(action);
  if (keyId === undefined || service === undefined || bucket === undefined) return undefined;
  const extent = isOnItem(action) ? need.extent : undefined;
  // A table that does not exist is matched as one whose id no policy names.
  const item = isOnItem(action) ? (key ?? index ?? tableId ?? ((table ?? extent) && "")) : undefined;
  return { keyId, action, resource: resourceName(service, bucket, item), extent, connection };
}

function describeCaller({ keyName, keyId = "", tokenId }: Caller): string {
  return `${tokenId === undefined ? "" : "this token of "}key ${quote(keyName ?? keyId)}`;
}

function describeTarget({ action, bucket, index, key, table, extent, shownAs }: Need): string {
  const service = serviceOf(action);
  if (shownAs !== undefined) return shownAs;
  if (bucket === undefined || service === undefined) return "the whole server";
  if (index !== undefined) return `index ${quote(`${bucket}/${index}`)}`;
  if (table && "name" in table) return `table ${quote(formatTableName(table))}`;
  const where = `${BUCKET_KINDS[service]} ${quote(bucket)}`;
  if (!key) return where;
  return `${extent ? "the objects below" : "object"} ${quote(key)} in ${where}`;
}
