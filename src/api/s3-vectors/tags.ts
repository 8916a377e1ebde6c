import { z } from "zod";
import type { Engine } from "../../engine/engine.js";
import { jsonObject } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { checkTagCount, checkTags, type Tags } from "../aws-json/tags.js";
import { resourceOf } from "./names.js";

function changeTags(engine: Engine, arn: string, change: (tags: Tags) => Tags): Promise<void> {
  const { bucket, index } = resourceOf(arn, "/resourceArn");
  const apply = <Attributes extends { tags: Tags }>(old: Attributes): Attributes => ({
    ...old,
    tags: change(old.tags),
  });
  return index === undefined ? engine.buckets.update(bucket, apply) : engine.indexes.update({ bucket, index }, apply);
}

export const tagResource = operation({ resourceArn: z.string(), tags: jsonObject }, (input, { engine }) => {
  const added = checkTags(input.tags);
  return changeTags(engine, input.resourceArn, (old) => {
    const tags = { ...old, ...added };
    checkTagCount(tags);
    return tags;
  });
});

export const untagResource = operation(
  { resourceArn: z.string(), tagKeys: z.array(z.string()) },
  ({ resourceArn, tagKeys }, { engine }) =>
    changeTags(engine, resourceArn, (old) =>
      Object.fromEntries(Object.entries(old).filter(([key]) => !tagKeys.includes(key))),
    ),
);

export const listTagsForResource = operation({ resourceArn: z.string() }, async ({ resourceArn }, { engine }) => {
  const { bucket, index } = resourceOf(resourceArn, "/resourceArn");
  const { attributes } = await (index === undefined
    ? engine.buckets.get(bucket)
    : engine.indexes.get({ bucket, index }));
  return { tags: attributes.tags };
});
