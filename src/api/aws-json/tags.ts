import { quote } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { refuseField } from "./invalid-fields.js";
import { mustBe } from "./members.js";

export type Tags = Readonly<Record<string, string>>;

const MAX_TAGS = 50;
const MAX_KEY_CHARACTERS = 128;
const MAX_VALUE_CHARACTERS = 256;
const TAG_CHARACTERS = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

export function checkTags(given: JsonObject = {}): Tags {
  checkTagCount(given);
  return Object.fromEntries(
    Object.entries(given).map(([key, value]) => {
      checkTagText(`key ${quote(key)}`, key, 1, MAX_KEY_CHARACTERS);
      if (/^aws:/i.test(key)) refuseField("/tags", `has key ${quote(key)}, but the prefix "aws:" is reserved`);
      const what = `a value under ${quote(key)}`;
      if (typeof value !== "string") refuseField("/tags", `has ${what} that ${mustBe("a string", value)}`);
      checkTagText(what, value, 0, MAX_VALUE_CHARACTERS);
      return [key, value];
    }),
  );
}

export function checkTagCount(tags: object): void {
  const count = Object.keys(tags).length;
  if (count > MAX_TAGS) refuseField("/tags", `would leave ${count} tags; the limit is ${MAX_TAGS}`);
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
