// Policies are kept for the tools that set and read them. Nothing enforces them, and every answer says so.
import { z } from "zod";
import { messageOf, quote, SeracError } from "../../base/errors.js";
import { isJsonObject, type Json, parseJson } from "../../base/json.js";
import { refuseField } from "./errors.js";
import { API_LIMITS } from "./limits.js";
import { bucketMembers, bucketOf } from "./names.js";
import { type Operation, operation } from "./operation.js";

function notEnforced(bucket: string): string {
  return `the policy of vector bucket ${quote(bucket)} is stored but not enforced: Serac checks no credentials`;
}

function checkPolicy(policy: string): void {
  const refuse = (problem: string): never => refuseField("/policy", problem);
  const bytes = Buffer.byteLength(policy);
  if (bytes > API_LIMITS.policyBytes) refuse(`has ${bytes} bytes; the limit is ${API_LIMITS.policyBytes}`);
  let document: Json = null;
  try {
    document = parseJson(policy);
  } catch (error) {
    refuse(`is not valid JSON: ${messageOf(error)}`);
  }
  const given = isJsonObject(document) ? (document.Statement ?? []) : [];
  const statements = Array.isArray(given) ? given : [given];
  if (statements.length === 0) refuse('must be a policy document: a JSON object with at least one "Statement"');
  for (const [i, statement] of statements.entries()) {
    const { Effect, Action, NotAction } = isJsonObject(statement) ? statement : {};
    if (Effect !== "Allow" && Effect !== "Deny") refuse(`needs an "Effect" of "Allow" or "Deny" in statement ${i + 1}`);
    if (!Action && !NotAction) refuse(`needs an "Action" or a "NotAction" in statement ${i + 1}`);
  }
}

export const policyOperations: Record<string, Operation> = {
  PutVectorBucketPolicy: operation({ ...bucketMembers, policy: z.string() }, async ({ policy, ...input }, call) => {
    const bucket = bucketOf(input);
    checkPolicy(policy);
    await call.engine.buckets.update(bucket, (attributes) => ({ ...attributes, policy }));
    call.warn(notEnforced(bucket));
    call.notify(notEnforced(bucket));
  }),

  GetVectorBucketPolicy: operation(bucketMembers, async (input, call) => {
    const { name, attributes } = await call.engine.buckets.get(bucketOf(input));
    const { policy } = attributes;
    if (policy === undefined) throw new SeracError("not_found", `vector bucket ${quote(name)} has no policy`);
    call.warn(notEnforced(name));
    return { policy };
  }),

  DeleteVectorBucketPolicy: operation(bucketMembers, (input, { engine }) =>
    engine.buckets.update(bucketOf(input), (attributes) => ({ ...attributes, policy: undefined })),
  ),
};
