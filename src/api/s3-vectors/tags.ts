import { z } from "zod";
import type { ActionOf } from "../../access/actions.js";
import { type Need, needsOn } from "../../access/rights.js";
import { isJsonObject } from "../../base/json.js";
import type { Engine } from "../../engine/engine.js";
import { jsonObject } from "../aws-json/members.js";
import { checkTagCount, checkTags, type Tags } from "../aws-json/tags.js";
import { guarded } from "./guarded.js";
import { type Resource, resourceOf } from "./names.js";

const resourceArn = z.string();
const inArn = (input: { resourceArn: string }): Resource => resourceOf(input.resourceArn, "/resourceArn");

/** From the path's parameters, before the body is read. */
export function needOnArn(action: ActionOf<"s3vectors">, params: unknown): Need[] {
  return needsOn(inArn({ resourceArn: String(isJsonObject(params) && params["*"]) }), action);
}

function changeTags(engine: Engine, { bucket, index }: Resource, change: (tags: Tags) => Tags): Promise<void> {
  const apply = <Attributes extends { tags: Tags }>(old: Attributes): Attributes => ({
    ...old,
    tags: change(old.tags),
  });
  return index === undefined ? engine.buckets.update(bucket, apply) : engine.indexes.update({ bucket, index }, apply);
}

export const tagResource = guarded(
  "s3vectors:TagResource",
  { resourceArn, tags: jsonObject },
  inArn,
  (resource, input, { engine }) => {
    const added = checkTags(input.tags);
    return changeTags(engine, resource, (old) => {
      const tags = { ...old, ...added };
      checkTagCount(tags);
      return tags;
    });
  },
);

export const untagResource = guarded(
  "s3vectors:UntagResource",
  { resourceArn, tagKeys: z.array(z.string()) },
  inArn,
  (resource, { tagKeys }, { engine }) =>
    changeTags(engine, resource, (old) =>
      Object.fromEntries(Object.entries(old).filter(([key]) => !tagKeys.includes(key))),
    ),
);

export const listTagsForResource = guarded(
  "s3vectors:ListTagsForResource",
  { resourceArn },
  inArn,
  async ({ bucket, index }, _, { engine }) => {
    const { attributes } = await (index === undefined
      ? engine.buckets.get(bucket)
      : engine.indexes.get({ bucket, index }));
    return { tags: attributes.tags };
  },
);
