import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import { type Operation, operation } from "../aws-json/operation.js";
import { checkPolicy, notEnforced } from "../aws-json/policy.js";
import { API_LIMITS } from "./limits.js";
import { bucketMembers, bucketOf } from "./names.js";

const warningOf = (bucket: string): string => notEnforced(`vector bucket ${quote(bucket)}`);

export const policyOperations: Record<string, Operation> = {
  PutVectorBucketPolicy: operation({ ...bucketMembers, policy: z.string() }, async ({ policy, ...input }, call) => {
    const bucket = bucketOf(input);
    checkPolicy(policy, "/policy", API_LIMITS.policyBytes);
    await call.engine.buckets.update(bucket, (attributes) => ({ ...attributes, policy }));
    call.warn(warningOf(bucket));
    call.notify(warningOf(bucket));
  }),

  GetVectorBucketPolicy: operation(bucketMembers, async (input, call) => {
    const { name, attributes } = await call.engine.buckets.get(bucketOf(input));
    const { policy } = attributes;
    if (policy === undefined) throw new SeracError("not_found", `vector bucket ${quote(name)} has no policy`);
    call.warn(warningOf(name));
    return { policy };
  }),

  DeleteVectorBucketPolicy: operation(bucketMembers, (input, { engine }) =>
    engine.buckets.update(bucketOf(input), (attributes) => ({ ...attributes, policy: undefined })),
  ),
};
