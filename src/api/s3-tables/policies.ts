import { z } from "zod";
import { SeracError } from "../../base/errors.js";
import { type Operation, operation } from "../aws-json/operation.js";
import { putPolicy, warnIfNotEnforced } from "../aws-json/policy.js";
import { inBucket, ofTable } from "./members.js";
import { type BucketOrTable, holderOf } from "./resources.js";
import { BUCKET, type Route, TABLE } from "./route.js";

const put = (members: BucketOrTable): Operation =>
  operation({ ...members, resourcePolicy: z.string() }, async (input, call) => {
    const { resourcePolicy: policy, tableBucketARN: bucket } = input;
    const holder = await holderOf(call, input).pinned();
    const owner = { service: "s3tables", bucket, tableId: holder.tableId } as const;
    await putPolicy(call, { policy, path: "/resourcePolicy", holder: owner }, () =>
      holder.update((attributes) => ({ ...attributes, policy })),
    );
  });

const get = (members: BucketOrTable): Operation =>
  operation(members, async (input, call) => {
    const holder = holderOf(call, input);
    const { policy } = await holder.read();
    if (policy === undefined) throw new SeracError("not_found", `${holder.label} has no policy`);
    warnIfNotEnforced(call);
    return { resourcePolicy: policy };
  });

const remove = (members: BucketOrTable): Operation =>
  operation(members, (input, call) =>
    holderOf(call, input).update((attributes) => ({ ...attributes, policy: undefined })),
  );

export const policyRoutes: Route[] = [
  ["PutTableBucketPolicy", "PUT", `${BUCKET}/policy`, 200, put(inBucket)],
  ["GetTableBucketPolicy", "GET", `${BUCKET}/policy`, 200, get(inBucket)],
  ["DeleteTableBucketPolicy", "DELETE", `${BUCKET}/policy`, 204, remove(inBucket)],
  ["PutTablePolicy", "PUT", `${TABLE}/policy`, 200, put(ofTable)],
  ["GetTablePolicy", "GET", `${TABLE}/policy`, 200, get(ofTable)],
  ["DeleteTablePolicy", "DELETE", `${TABLE}/policy`, 204, remove(ofTable)],
];
