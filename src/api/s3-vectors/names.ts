// Buckets and indexes, by name or by ARN. One store is one account in every region, so those parts of an ARN are ignored.
import { z } from "zod";
import { quote } from "../../base/errors.js";
import type { IndexName } from "../../vectors/root.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { mustBe, optional } from "../aws-json/members.js";

export interface Resource {
  readonly bucket: string;
  readonly index?: string;
}

const ACCOUNT = "000000000000";
const ARN = /^arn:aws[a-z0-9-]*:s3vectors:[^:]*:[^:]*:bucket\/([^/]+)(?:\/index\/([^/]+))?$/;
const BUCKET_FORM = "arn:aws:s3vectors:<region>:<account>:bucket/<bucket>";

const text = optional(z.string());
export const bucketMembers = { vectorBucketName: text, vectorBucketArn: text };
export const indexMembers = { vectorBucketName: text, indexName: text, indexArn: text };

type Given<Members> = { readonly [Name in keyof Members]?: string };

export function arnOf(region: string, { bucket, index }: Resource): string {
  return `arn:aws:s3vectors:${region}:${ACCOUNT}:bucket/${bucket}${index === undefined ? "" : `/index/${index}`}`;
}

export function resourceOf(arn: string, path: string): Resource {
  const [, bucket, index] = ARN.exec(arn) ?? [];
  if (bucket === undefined) refuseField(path, mustBe(`an ARN of the form ${BUCKET_FORM}[/index/<index>]`, arn));
  return { bucket, index };
}

export function bucketOf({ vectorBucketName, vectorBucketArn }: Given<typeof bucketMembers>): string {
  const named = bucketNameOf(vectorBucketName);
  if (vectorBucketArn === undefined) {
    return named ?? refuseField("/vectorBucketName", "is missing; give it or vectorBucketArn");
  }
  const bucket = bucketOfArn(vectorBucketArn, "/vectorBucketArn");
  checkAgrees("/vectorBucketName", named, bucket);
  return bucket;
}

export function inBucket(input: Given<typeof bucketMembers>): { bucket: string } {
  return { bucket: bucketOf(input) };
}

/** Some clients send names beside an ARN, or an ARN in place of a name. Both are taken, if all agree. */
export function indexOf({ vectorBucketName, indexName, indexArn }: Given<typeof indexMembers>): IndexName {
  const bucket = bucketNameOf(vectorBucketName);
  const nameIsArn = indexName !== undefined && ARN.test(indexName);
  const byName = nameIsArn ? indexOfArn(indexName, "/indexName") : undefined;
  const byArn = indexArn === undefined ? byName : indexOfArn(indexArn, "/indexArn");
  if (byArn) {
    checkAgrees("/vectorBucketName", bucket, byArn.bucket);
    checkAgrees("/indexName", byName?.bucket, byArn.bucket);
    checkAgrees("/indexName", byName?.index ?? indexName, byArn.index);
    return byArn;
  }
  const advice = "is missing; give vectorBucketName and indexName, or indexArn";
  return {
    bucket: bucket ?? refuseField("/vectorBucketName", advice),
    index: indexName ?? refuseField("/indexName", advice),
  };
}

function bucketNameOf(name: string | undefined): string | undefined {
  return name !== undefined && ARN.test(name) ? bucketOfArn(name, "/vectorBucketName") : name;
}

function bucketOfArn(arn: string, path: string): string {
  const { bucket, index } = resourceOf(arn, path);
  return index === undefined ? bucket : refuseField(path, `is an index's ARN, not a vector bucket's: ${quote(arn)}`);
}

function indexOfArn(arn: string, path: string): IndexName {
  const { bucket, index } = resourceOf(arn, path);
  return { bucket, index: index ?? refuseField(path, `is a vector bucket's ARN, not an index's: ${quote(arn)}`) };
}

function checkAgrees(path: string, named: string | undefined, inArn: string): void {
  if (named === undefined || named === inArn) return;
  refuseField(path, `names ${quote(named)} but the ARN names ${quote(inArn)}; give only one of them`);
}
