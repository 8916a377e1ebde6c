import { quote } from "../../base/errors.js";
import type { Pairs } from "../../objects/records.js";
import { versionHeader, versionNameIn } from "./object-headers.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { xmlPayload } from "./payload.js";
import type { XmlElement } from "./read-xml.js";
import { fail } from "./s3-error.js";
import { writeXml, type XmlContent } from "./write-xml.js";

const OF_BUCKET = { on: "bucket", subresource: "tagging" } as const;
const OF_OBJECT = { on: "object", subresource: "tagging", parameters: ["versionId"] } as const;

export function tagsOf(parent: XmlElement): Pairs {
  return parent
    .all("Tag")
    .map((tag) => [tag.only("Key", "Value").string("Key") ?? tag.missing("Key"), tag.string("Value") ?? ""]);
}

export function tagElements(tags: Pairs): XmlContent[] {
  return tags.map(([Key, Value]) => ({ Key, Value }));
}

async function readTagging(call: Call): Promise<Pairs> {
  const tagging = (await xmlPayload(call, "Tagging")).only("TagSet");
  return tagsOf((tagging.child("TagSet") ?? tagging.missing("TagSet")).only("Tag"));
}

function writeTagging(tags: Pairs): string {
  return writeXml("Tagging", { TagSet: { Tag: tagElements(tags) } });
}

export const taggingOperations: Operation[] = [
  {
    ...OF_BUCKET,
    name: "GetBucketTagging",
    action: "s3:GetBucketTagging",
    method: "GET",
    async run({ objects, bucket }: Call): Promise<Answer> {
      const { tags } = await objects.buckets.get(bucket);
      return tags.length > 0
        ? { xml: writeTagging(tags) }
        : fail("NoSuchTagSet", `bucket ${quote(bucket)} has no tags`);
    },
  },
  {
    ...OF_BUCKET,
    name: "PutBucketTagging",
    action: "s3:PutBucketTagging",
    method: "PUT",
    async run(call: Call): Promise<Answer> {
      await call.objects.buckets.setTags(call.bucket, await readTagging(call));
      return NO_CONTENT;
    },
  },
  {
    ...OF_BUCKET,
    name: "DeleteBucketTagging",
    action: "s3:PutBucketTagging",
    method: "DELETE",
    run: ({ objects, bucket }) => objects.buckets.setTags(bucket, []).then(() => NO_CONTENT),
  },
  {
    ...OF_OBJECT,
    name: "GetObjectTagging",
    action: "s3:GetObjectTagging",
    method: "GET",
    async run(call: Call): Promise<Answer> {
      const found = await call.objects.head(versionNameIn(call));
      return { headers: versionHeader(found), xml: writeTagging(found.version.tags) };
    },
  },
  {
    ...OF_OBJECT,
    name: "PutObjectTagging",
    action: "s3:PutObjectTagging",
    method: "PUT",
    async run(call: Call): Promise<Answer> {
      return { headers: versionHeader(await call.objects.setTags(versionNameIn(call), await readTagging(call))) };
    },
  },
  {
    ...OF_OBJECT,
    name: "DeleteObjectTagging",
    action: "s3:DeleteObjectTagging",
    method: "DELETE",
    async run(call: Call): Promise<Answer> {
      return { ...NO_CONTENT, headers: versionHeader(await call.objects.setTags(versionNameIn(call), [])) };
    },
  },
];
