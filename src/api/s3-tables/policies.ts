import { z } from "zod";
import { KIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import { operation } from "../aws-json/operation.js";
import { checkPolicy, notEnforced } from "../aws-json/policy.js";
import { bucketOrTable, holderOf } from "./resources.js";
import { BUCKET, type Route, TABLE } from "./route.js";

const MAX_POLICY_BYTES = 20 * KIB;

const putPolicy = operation({ ...bucketOrTable, resourcePolicy: z.string() }, async (input, call) => {
  const { resourcePolicy: policy } = input;
  checkPolicy(policy, "/resourcePolicy", MAX_POLICY_BYTES);
  const holder = holderOf(call, input);
  await holder.update((attributes) => ({ ...attributes, policy }));
  call.warn(notEnforced(holder.label));
  call.notify(notEnforced(holder.label));
});

const getPolicy = operation(bucketOrTable, async (input, call) => {
  const holder = holderOf(call, input);
  const { policy } = await holder.read();
  if (policy === undefined) throw new SeracError("not_found", `${holder.label} has no policy`);
  call.warn(notEnforced(holder.label));
  return { resourcePolicy: policy };
});

const deletePolicy = operation(bucketOrTable, (input, call) =>
  holderOf(call, input).update((attributes) => ({ ...attributes, policy: undefined })),
);

export const policyRoutes: Route[] = [BUCKET, TABLE].flatMap((resource): Route[] => [
  ["PUT", `${resource}/policy`, 200, putPolicy],
  ["GET", `${resource}/policy`, 200, getPolicy],
  ["DELETE", `${resource}/policy`, 204, deletePolicy],
]);
