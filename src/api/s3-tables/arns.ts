// One store is one account in every region, so those parts of an ARN are ignored.
import { z } from "zod";
import type { TableRecord } from "../../tables/catalog/records.js";
import { mustBe } from "../aws-json/members.js";

export const ACCOUNT = "000000000000";
const ARN = /^arn:aws[a-z0-9-]*:s3tables:[^:]*:[^:]*:bucket\/([^/]+)(?:\/table\/([^/]+))?$/;
const FORM = "arn:aws:s3tables:<region>:<account>:bucket/<bucket>";

export interface Resource {
  readonly bucket: string;
  readonly tableId?: string;
}

export function bucketArnOf(region: string, bucket: string): string {
  return `arn:aws:s3tables:${region}:${ACCOUNT}:bucket/${bucket}`;
}

export function tableArnOf(region: string, { id, name }: TableRecord): string {
  return `${bucketArnOf(region, name.bucket)}/table/${id}`;
}

export function parseArn(text: string): Resource | undefined {
  const [, bucket, tableId] = ARN.exec(text) ?? [];
  return bucket === undefined ? undefined : { bucket, tableId };
}

/** Undefined if the text is no table bucket's ARN. */
export function bucketInArn(text: string): string | undefined {
  const resource = parseArn(text);
  return resource?.tableId === undefined ? resource?.bucket : undefined;
}

function arn<T>(form: string, parse: (text: string) => T | undefined): z.ZodType<T> {
  return z.string().transform((input, context) => {
    const parsed = parse(input);
    if (parsed !== undefined) return parsed;
    context.issues.push({ code: "custom", input, message: mustBe(`an ARN of the form ${form}`, input) });
    return z.NEVER;
  });
}

/** Gives the bucket's name. */
export const bucketArn = arn(FORM, bucketInArn);
export const resourceArn = arn(`${FORM}[/table/<id>]`, parseArn);
export const tableArn = arn(`${FORM}/table/<id>`, (text) => {
  const { bucket = "", tableId } = parseArn(text) ?? {};
  return tableId === undefined ? undefined : { bucket, tableId };
});
