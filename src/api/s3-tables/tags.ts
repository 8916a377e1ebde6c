import { z } from "zod";
import { jsonObject } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { checkTagCount, checkTags } from "../aws-json/tags.js";
import { resourceArn } from "./arns.js";
import { holderOfArn } from "./resources.js";
import type { Route } from "./route.js";

const TAGS = "/tag/:resourceArn";

const tagResource = operation({ resourceArn, tags: jsonObject }, async (input, { engine }) => {
  const added = checkTags(input.tags);
  const holder = await holderOfArn(engine.lakehouse.catalog, input.resourceArn);
  await holder.update((attributes) => {
    const tags = { ...Object.fromEntries(attributes.tags ?? []), ...added };
    checkTagCount(tags);
    return { ...attributes, tags: Object.entries(tags) };
  });
});

/** A query gives one value as it is, and more as a list. */
const tagKeys = z.preprocess((keys) => [keys ?? []].flat(), z.array(z.string()));

const untagResource = operation({ resourceArn, tagKeys }, async (input, { engine }) => {
  const holder = await holderOfArn(engine.lakehouse.catalog, input.resourceArn);
  await holder.update((old) => ({ ...old, tags: old.tags?.filter(([key]) => !input.tagKeys.includes(key)) }));
});

const listTags = operation({ resourceArn }, async (input, { engine }) => {
  const { tags = [] } = await (await holderOfArn(engine.lakehouse.catalog, input.resourceArn)).read();
  return { tags: Object.fromEntries(tags) };
});

export const tagRoutes: Route[] = [
  ["TagResource", "POST", TAGS, 200, tagResource],
  ["UntagResource", "DELETE", TAGS, 204, untagResource],
  ["ListTagsForResource", "GET", TAGS, 200, listTags],
];
