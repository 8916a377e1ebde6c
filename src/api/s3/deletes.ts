import { needsOn } from "../../access/rights.js";
import { quote } from "../../base/errors.js";
import { MAX_PAGE } from "../../objects/limits.js";
import type { Deleted, DeleteTarget } from "../../objects/requests.js";
import { etagsOf, parseHttpTime } from "./conditions.js";
import { BYPASS_HEADER, bypassIn } from "./locks.js";
import { onVersion } from "./needs.js";
import { versionNameIn } from "./object-headers.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { xmlPayload } from "./payload.js";
import { malformed, type XmlElement } from "./read-xml.js";
import { countIn } from "./request.js";
import { fail } from "./s3-error.js";
import { writeXml, type XmlContent } from "./write-xml.js";

type KeyError = XmlContent & { readonly Key: string };

const IF_SIZE = "x-amz-if-match-size";
const IF_MODIFIED_AT = "x-amz-if-match-last-modified-time";

export const deleteOperations: Operation[] = [
  {
    name: "DeleteObject",
    action: "s3:DeleteObject",
    method: "DELETE",
    on: "object",
    parameters: ["versionId"],
    headers: [BYPASS_HEADER, "if-match", IF_SIZE, IF_MODIFIED_AT],
    run: deleteObject,
  },
  {
    name: "DeleteObjects",
    action: "s3:DeleteObject",
    method: "POST",
    on: "bucket",
    subresource: "delete",
    headers: [BYPASS_HEADER],
    run: deleteObjects,
  },
];

async function deleteObject(call: Call): Promise<Answer> {
  const { objects, headers } = call;
  const { versionId, deleteMarker } = await objects.delete({
    ...versionNameIn(call),
    ...bypassIn(call),
    ifMatch: etagsOf(headers.get("if-match")),
    ifSize: countIn(headers, IF_SIZE),
    ifModifiedAtMs: guardTime(headers.get(IF_MODIFIED_AT)),
  });
  return {
    ...NO_CONTENT,
    headers: { "x-amz-version-id": versionId, "x-amz-delete-marker": deleteMarker ? "true" : undefined },
  };
}

async function deleteObjects(call: Call): Promise<Answer> {
  const some = { bucket: call.bucket, extent: "some" } as const;
  const mayDeleteVersions = await call.permit.allows({ ...some, action: "s3:DeleteObjectVersion" });
  await call.permit.demand(needsOn(some, mayDeleteVersions ? "s3:DeleteObjectVersion" : "s3:DeleteObject"));
  const given = (await xmlPayload(call, "Delete")).only("Object", "Quiet");
  const isQuiet = given.flag("Quiet");
  const targets = given.all("Object").map(readTarget);
  if (targets.length === 0 || targets.length > MAX_PAGE) {
    malformed(`Delete takes from 1 to ${MAX_PAGE} objects, not ${targets.length}`);
  }
  const { allowed, refused } = await sortByRight(call, targets);
  call.record({ items: allowed.map(({ key }) => key), refusedItems: refused.map(({ Key }) => Key) });
  // With nothing allowed, even whether the bucket exists is not looked at.
  const results = allowed.length > 0 ? await call.objects.deleteMany(call.bucket, allowed, bypassIn(call)) : [];
  const elements = results.map((result, i): XmlContent => {
    if (!("error" in result)) return isQuiet ? {} : { Deleted: deletedElements(result, allowed[i]?.versionId) };
    const { key, versionId, error } = result;
    return { Error: { Key: key, VersionId: versionId, Code: error.kind, Message: error.message } };
  });
  return { xml: writeXml("DeleteResult", ...elements, ...refused.map((error) => ({ Error: error }))) };
}

/** As at AWS, a key that the caller may not delete is an error of its own, and the others go. */
async function sortByRight(
  call: Call,
  targets: DeleteTarget[],
): Promise<{ allowed: DeleteTarget[]; refused: KeyError[] }> {
  const { permit, bucket } = call;
  const bypass = bypassIn(call).bypassGovernance ? (["s3:BypassGovernanceRetention"] as const) : [];
  const allowed: DeleteTarget[] = [];
  const refused: KeyError[] = [];
  for (const target of targets) {
    const { key, versionId } = target;
    let Message: string | undefined;
    for (const need of needsOn({ bucket, key }, onVersion("s3:DeleteObject", versionId), ...bypass))
      Message ??= await permit.refusalOf(need);
    if (Message === undefined) allowed.push(target);
    else refused.push({ Key: key, VersionId: versionId, Code: "AccessDenied", Message });
  }
  return { allowed, refused };
}

function readTarget(object: XmlElement): DeleteTarget {
  object.only("Key", "VersionId", "ETag", "Size", "LastModifiedTime");
  return {
    key: object.string("Key") ?? object.missing("Key"),
    versionId: object.string("VersionId"),
    ifMatch: etagsOf(object.string("ETag")),
    ifSize: object.integer("Size"),
    ifModifiedAtMs: guardTime(object.string("LastModifiedTime")),
  };
}

/** Unlike the time in a condition on a read, a wrong one is not ignored. */
function guardTime(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  return parseHttpTime(text) ?? fail("InvalidArgument", `the last-modified time ${quote(text)} is not a date`);
}

function deletedElements({ key, versionId, deleteMarker }: Deleted, namedVersionId: string | undefined): XmlContent {
  const marker = deleteMarker ? { DeleteMarker: true, DeleteMarkerVersionId: versionId } : {};
  return { Key: key, VersionId: namedVersionId, ...marker };
}
