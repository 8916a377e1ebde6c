import { quote } from "../../base/errors.js";
import { checkNewPolicy, notEnforced } from "../rights/new-policy.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { smallPayload } from "./payload.js";
import { fail } from "./s3-error.js";

const POLICY = { on: "bucket", subresource: "policy" } as const;

export const policyOperations: Operation[] = [
  { ...POLICY, name: "GetBucketPolicy", action: "s3:GetBucketPolicy", method: "GET", run: getPolicy },
  {
    ...POLICY,
    name: "PutBucketPolicy",
    action: "s3:PutBucketPolicy",
    method: "PUT",
    // No policy can shut out a server admin.
    headers: ["x-amz-confirm-remove-self-bucket-access"],
    run: putPolicy,
  },
  {
    ...POLICY,
    name: "DeleteBucketPolicy",
    action: "s3:DeleteBucketPolicy",
    method: "DELETE",
    run: ({ objects, bucket }) => objects.buckets.setPolicy(bucket, undefined).then(() => NO_CONTENT),
  },
];

async function getPolicy({ objects, bucket, permit, warn }: Call): Promise<Answer> {
  const { policy } = await objects.buckets.get(bucket);
  if (policy === undefined) fail("NoSuchBucketPolicy", `bucket ${quote(bucket)} has no policy`);
  const warning = notEnforced(permit);
  if (warning !== undefined) warn(warning);
  const bytes = Buffer.from(policy);
  const content = async function* (): AsyncGenerator<Uint8Array> {
    yield bytes;
  };
  return { headers: { "content-type": "application/json" }, contentLength: bytes.length, content: content() };
}

async function putPolicy(call: Call): Promise<Answer> {
  const { objects, bucket, permit } = call;
  const refuse = (problem: string): never => fail("MalformedPolicy", `the policy ${problem}`);
  const body = await smallPayload(call);
  const policy = body.toString();
  if (!body.equals(Buffer.from(policy))) refuse("is not UTF-8");
  const warning = checkNewPolicy(permit, policy, { service: "s3", bucket }, refuse);
  await objects.buckets.setPolicy(bucket, policy);
  if (warning !== undefined) call.warn(warning);
  return NO_CONTENT;
}
