// There is one account, which owns everything. ACLs that say so are accepted, and any other is refused.
import { quote } from "../../base/errors.js";
import type { Call, Operation } from "./operation.js";
import { smallPayload } from "./payload.js";
import { readXml } from "./read-xml.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";
import { writeXml } from "./write-xml.js";

const ACCOUNT = "000000000000";
export const OWNER = { ID: ACCOUNT, DisplayName: "serac" };
export const ACL_HEADERS = ["x-amz-acl", "x-amz-grant-"];
const PRIVATE_ACLS = ["private", "bucket-owner-full-control", "bucket-owner-read"];
const GRANTEE = 'Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="CanonicalUser"';

export function checkExpectedOwner({ headers }: S3Request): void {
  for (const name of ["x-amz-expected-bucket-owner", "x-amz-source-expected-bucket-owner"]) {
    const expected = headers.get(name) ?? ACCOUNT;
    if (expected !== ACCOUNT) fail("AccessDenied", `${name} is ${quote(expected)}, but the owner is ${ACCOUNT}`);
  }
}

export function checkPrivate({ headers }: S3Request): void {
  const acl = headers.get("x-amz-acl") || "private";
  if (!PRIVATE_ACLS.includes(acl)) refuseAcl(`the ACL ${quote(acl)}`);
  const grant = [...headers.keys()].find((name) => name.startsWith("x-amz-grant-"));
  if (grant !== undefined) refuseAcl(`the header ${quote(grant)}`);
}

function refuseAcl(what: string): never {
  fail("AccessControlListNotSupported", `Serac does not support ${what}: everything is private; share a presigned URL`);
}

async function checkExists({ objects, bucket, key, query }: Call): Promise<void> {
  await (key ? objects.head({ bucket, key, versionId: query.get("versionId") }) : objects.buckets.get(bucket));
}

export const accessOperations = (["bucket", "object"] as const).flatMap((on): Operation[] => {
  const noun = on === "bucket" ? "Bucket" : "Object";
  const acl = { on, subresource: "acl", parameters: on === "object" ? ["versionId"] : [] };
  return [
    {
      ...acl,
      name: `Get${noun}Acl`,
      action: `s3:Get${noun}Acl`,
      method: "GET",
      async run(call) {
        await checkExists(call);
        const AccessControlList = { Grant: { [GRANTEE]: OWNER, Permission: "FULL_CONTROL" } };
        return { xml: writeXml("AccessControlPolicy", { Owner: OWNER, AccessControlList }) };
      },
    },
    {
      ...acl,
      name: `Put${noun}Acl`,
      action: `s3:Put${noun}Acl`,
      method: "PUT",
      headers: ACL_HEADERS,
      async run(call) {
        checkPrivate(call);
        await checkExists(call);
        const body = await smallPayload(call);
        const list = body.length > 0 ? readXml(body, "AccessControlPolicy").child("AccessControlList") : undefined;
        for (const grant of list?.all("Grant") ?? []) {
          const isOwner = grant.child("Grantee")?.string("ID") === OWNER.ID;
          if (!isOwner || grant.string("Permission") !== "FULL_CONTROL") refuseAcl("a Grant but the owner's");
        }
        return {};
      },
    },
  ];
});
