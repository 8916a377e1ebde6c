import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import type { Call } from "../aws-json/operation.js";
import { putPolicy, warnIfNotEnforced } from "../aws-json/policy.js";
import { type Guarded, guarded } from "./guarded.js";
import { bucketMembers, inBucket } from "./names.js";

function setPolicy({ engine, permit }: Call, bucket: string, policy: string | undefined): Promise<void> {
  return engine.buckets
    .update(bucket, (attributes) => ({ ...attributes, policy }))
    .finally(() => permit.authority.standings.forgetVectorBucket(bucket));
}

export const policyOperations: Record<string, Guarded> = {
  PutVectorBucketPolicy: guarded(
    "s3vectors:PutVectorBucketPolicy",
    { ...bucketMembers, policy: z.string() },
    inBucket,
    ({ bucket }, { policy }, call) =>
      putPolicy(call, { policy, path: "/policy", holder: { service: "s3vectors", bucket } }, () =>
        setPolicy(call, bucket, policy),
      ),
  ),

  GetVectorBucketPolicy: guarded(
    "s3vectors:GetVectorBucketPolicy",
    bucketMembers,
    inBucket,
    async ({ bucket }, _, call) => {
      const { policy } = (await call.engine.buckets.get(bucket)).attributes;
      if (policy === undefined) throw new SeracError("not_found", `vector bucket ${quote(bucket)} has no policy`);
      warnIfNotEnforced(call);
      return { policy };
    },
  ),

  DeleteVectorBucketPolicy: guarded(
    "s3vectors:DeleteVectorBucketPolicy",
    bucketMembers,
    inBucket,
    ({ bucket }, _, call) => setPolicy(call, bucket, undefined),
  ),
};
