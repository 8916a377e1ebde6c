// S3 Vectors' text search, in the engine's terms: a configuration is a text field, and a query text is a keyword query.
import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import type { Language } from "../../text/language.js";
import { LIMITS } from "../../vectors/limits.js";
import type { TextField } from "../../vectors/root.js";
import { list, optional } from "../aws-json/members.js";
import { metadataKey } from "./members.js";

const LANGUAGES_BY_CODE: Readonly<Record<string, Language>> = {
  en: "english",
  fr: "french",
  es: "spanish",
  pt: "portuguese",
  it: "italian",
  de: "german",
  nl: "dutch",
  zh: "chinese",
  ja: "japanese",
  ko: "korean",
};
const CODES = Object.keys(LANGUAGES_BY_CODE);

/** A list that may name each metadata key once. An absent list is an empty one. */
function perKey<Entry extends { field: string }>(entry: z.ZodType<Entry>): z.ZodType<Entry[]> {
  return optional(list(entry, 0, LIMITS.textFields)).transform((entries = [], context) => {
    entries.forEach(({ field }, at) => {
      if (entries.findIndex((other) => other.field === field) === at) return;
      const message = `repeats ${quote(field)}; give each key once`;
      context.issues.push({ code: "custom", input: field, path: [at, "metadataKey"], message });
    });
    return entries;
  });
}

/** `status` is only ever an answer. It is ignored, so that what GetIndex gives can be sent back. */
export const textConfigurations = perKey<TextField>(
  z.object({ metadataKey, language: optional(z.enum(CODES)) }).transform(({ metadataKey: field, language: code }) => {
    return { field, language: code === undefined ? "none" : LANGUAGES_BY_CODE[code]! };
  }),
);

export const textKeys = perKey(z.object({ metadataKey }).transform(({ metadataKey: field }) => ({ field })));

export const queryTexts = perKey(
  z
    .object({ metadataKey, text: z.string().min(1, { error: "is empty; say what to search for" }) })
    .transform(({ metadataKey: field, text }) => ({ field, text })),
);

/** A field serves queries as soon as it is configured, so none is ever BUILDING. */
export function configurationOf({ field, language }: TextField): object {
  return { metadataKey: field, language: CODES.find((code) => LANGUAGES_BY_CODE[code] === language), status: "ACTIVE" };
}

/** Adding what is there already changes nothing, so that an SDK may retry. */
export function withTextFields(fields: readonly TextField[], added: readonly TextField[]): TextField[] {
  const fresh = added.filter(({ field, language }) => {
    const present = fields.find((other) => other.field === field);
    if (!present || present.language === language) return !present;
    throw new SeracError(
      "conflict",
      `metadata key ${quote(field)} is configured for text search in another language; delete that configuration first`,
    );
  });
  return [...fields, ...fresh];
}
