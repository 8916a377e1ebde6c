// A row may hold a mebibyte of metadata, and an agent's context is small.
import { z } from "zod";
import { type Json, type JsonObject, stringifyJson } from "../base/json.js";

const VALUE_LENGTH = 200;
const METADATA_LENGTH = 1500;

export function clip(text: string, length = VALUE_LENGTH): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** A 64-bit integer becomes a string, since the SDK's JSON cannot hold it; a long list or object, its JSON's start. */
export function clipValue(value: Json): unknown {
  if (typeof value === "string") return clip(value);
  const json = stringifyJson(value);
  if (json.length > VALUE_LENGTH) return clip(json);
  return JSON.parse(JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? String(item) : item)));
}

/** What a passage and a source both tell of their document. */
export const documentShape = {
  source: z.string().describe("The document's name, or the row's key."),
  origin: z.string().optional().describe("The bucket or folder that the document lies in."),
  version: z.string().optional(),
  title: z.string().optional(),
  startOffset: z.number().describe("Where the text begins in the document, in UTF-16 code units."),
  endOffset: z.number(),
  metadata: z.record(z.string(), z.unknown()).describe('Its other fields. A value that ends in "…" was cut short.'),
  omittedFields: z.number().optional().describe("How many more fields there was no room for."),
};

type DocumentFacts = z.infer<z.ZodObject<typeof documentShape>>;

/** `source` and `origin` stay whole, for fetch-source. */
export function clipDocument(document: Omit<DocumentFacts, "metadata"> & { metadata: JsonObject }): DocumentFacts {
  const { source, origin, version, title, startOffset, endOffset } = document;
  const fields = Object.entries(document.metadata).map(([name, value]) => [name, clipValue(value)] as const);
  let room = METADATA_LENGTH;
  const kept = fields.filter((field) => {
    const { length } = JSON.stringify(field);
    return length <= room && (room -= length) >= 0;
  });
  const omittedFields = fields.length - kept.length || undefined;
  const names = { source, origin, version: version && clip(version), title: title && clip(title) };
  return { ...names, startOffset, endOffset, metadata: Object.fromEntries(kept), omittedFields };
}
