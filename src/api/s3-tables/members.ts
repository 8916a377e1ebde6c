// AWS's rules hold for new names alone, so that what was made through the Iceberg API can be reached under any name.
import { z } from "zod";
import type { PageRequest } from "../../tables/catalog/catalog.js";
import type { TableName } from "../../tables/catalog/names.js";
import { mustBe, optional, wholeNumber } from "../aws-json/members.js";
import { type Listing, positionOf } from "../aws-json/page-tokens.js";
import { bucketArn } from "./arns.js";

const MAX_PAGE = 1000;
const NAME_RULE = "1 to 255 lower-case letters, digits or underscores, of which the first is no underscore";
const NAME = /^[a-z0-9][a-z0-9_]{0,254}$/;

function matching(pattern: RegExp, wanted: string): z.ZodString {
  return z.string().regex(pattern, { error: ({ input }) => mustBe(wanted, input) });
}

function unreserved(name: z.ZodString, reserved: RegExp, wanted: string): z.ZodType<string> {
  return name.refine((text) => !reserved.test(text), { error: ({ input }) => mustBe(wanted, input) });
}

export const newBucketName = unreserved(
  matching(
    /^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$/,
    "3 to 63 lower-case letters, digits or hyphens, with a letter or digit at each end",
  ),
  /^(?:xn--|sthree-|amzn-s3-demo-|aws)|(?:-s3alias|--ol-s3|--x-s3|--table-s3)$/,
  "a name whose beginning and ending AWS does not reserve",
);
export const newNamespaceName = unreserved(matching(NAME, NAME_RULE), /^aws/, 'a name that does not begin with "aws"');
export const newTableName = matching(NAME, NAME_RULE);
export const versionToken = z.string().min(1, "is empty; give the token of the table's last reply");

export const inBucket = { tableBucketARN: bucketArn };
export const inNamespace = { ...inBucket, namespace: z.string() };
export const ofTable = { ...inNamespace, name: z.string() };

export function tableNameOf(input: { tableBucketARN: string; namespace: string; name: string }): TableName {
  return { bucket: input.tableBucketARN, namespace: [input.namespace], name: input.name };
}

export const pageMembers = { prefix: optional(z.string()), continuationToken: optional(z.string()) };

/** It comes in the query, as text. */
export const pageSize = optional(
  z.preprocess(
    (text) => (typeof text === "string" && /^\d+$/.test(text) ? Number(text) : text),
    wholeNumber(1, MAX_PAGE),
  ),
);

export function pageOf(
  listing: Listing,
  { prefix, continuationToken }: { prefix?: string; continuationToken?: string },
  limit = MAX_PAGE,
): PageRequest {
  return { prefix, after: positionOf(listing, continuationToken, "/continuationToken"), limit };
}

export const isoTime = (ms: number): string => new Date(ms).toISOString();
