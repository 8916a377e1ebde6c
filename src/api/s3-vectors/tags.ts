import { z } from "zod";
import { quote } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import type { Engine } from "../../engine/engine.js";
import { refuseField } from "./errors.js";
import { API_LIMITS } from "./limits.js";
import { jsonObject, mustBe } from "./members.js";
import { resourceOf } from "./names.js";
import { operation } from "./operation.js";

type Tags = Readonly<Record<string, string>>;

const TAG_CHARACTERS = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

export function checkTags(given: JsonObject = {}): Tags {
  checkTagCount(given);
  return Object.fromEntries(
    Object.entries(given).map(([key, value]) => {
      checkTagText(`key ${quote(key)}`, key, 1, API_LIMITS.tagKeyCharacters);
      if (/^aws:/i.test(key)) refuseField("/tags", `has key ${quote(key)}, but the prefix "aws:" is reserved`);
      const what = `a value under ${quote(key)}`;
      if (typeof value !== "string") refuseField("/tags", `has ${what} that ${mustBe("a string", value)}`);
      checkTagText(what, value, 0, API_LIMITS.tagValueCharacters);
      return [key, value];
    }),
  );
}

function checkTagCount(tags: object): void {
  const count = Object.keys(tags).length;
  if (count > API_LIMITS.tags) refuseField("/tags", `would leave ${count} tags; the limit is ${API_LIMITS.tags}`);
}

function checkTagText(what: string, text: string, min: number, max: number): void {
  // AWS counts code points, each of which is at most two of JavaScript's units.
  if (text.length < min || text.length > 2 * max || [...text].length > max) {
    refuseField("/tags", `has ${what} that is not ${min} to ${max} characters long`);
  }
  if (!TAG_CHARACTERS.test(text)) {
    refuseField("/tags", `has ${what} with a character other than letters, digits, spaces and _ . : / = + - @`);
  }
}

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
