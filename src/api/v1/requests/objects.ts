// The requests about documents, buckets of objects, and their embedding policies.
import { z } from "zod";
import { list } from "../schemas.js";
import { countInUrl, flagInUrl, numberInUrl, paging, pairsInUrl, timeInUrl, wholeInUrl } from "./parameters.js";
import { type RequestShapes, text, texts, whole } from "./shape.js";

const key = z.string().describe("The object's key.");
const model = text.describe("By default the index's, or the default model for a new index.");
const IN_TOKENS = "In the model's tokens.";
const chunking = { model, chunkSize: whole.describe(IN_TOKENS), chunkOverlap: whole.describe(IN_TOKENS) };

const documentName = {
  source: z.string().describe("The document's name. Its suffix hints at the format."),
  origin: text.describe("The collection that it belongs to. It is only a name: nothing is read from there."),
};

const attributes = {
  contentType: text.describe("By default the request's Content-Type."),
  contentEncoding: text.describe("By default the request's Content-Encoding."),
  metadata: pairsInUrl.describe("Each becomes a field of the chunks."),
  tags: pairsInUrl.describe("Each becomes a field of the chunks."),
};

export const OBJECT_REQUESTS = {
  prepareDocuments: chunking,
  putDocument: {
    ...documentName,
    version: text.describe("If the index has this version, the bytes are not read. By default, a new id."),
    modified: timeInUrl.describe("An ISO time; now by default."),
    ...attributes,
    model,
    chunkSize: wholeInUrl.describe(IN_TOKENS),
    chunkOverlap: wholeInUrl.describe(IN_TOKENS),
  },
  deleteDocument: documentName,

  listBuckets: paging,
  createBucket: {},
  listObjects: { prefix: text.describe("Only the keys that begin with it."), ...paging },
  putObject: { key, ...attributes },
  getObject: { key },
  deleteObject: { key },

  setEmbeddingPolicy: {
    vectorBucket: z.string(),
    index: z.string().describe("Gets the chunks. It is made if it is missing."),
    ...chunking,
    prefix: text.describe("Only the keys that begin with it are indexed."),
    suffixes: texts.describe("If there are any, a key must end with one."),
    excludeSuffixes: texts,
  },
  getEmbeddingPolicy: {},
  deleteEmbeddingPolicy: {},
  bucketStatus: {
    key: text.describe("Asks about one object instead of the whole bucket."),
    wait: numberInUrl.describe('Waits up to this many seconds for the state to be other than "pending".'),
  },
  listFailed: paging,
  listSkipped: paging,
  retry: { keys: texts.describe("By default, every failed object and every one that waits for its next attempt.") },
  listDerived: {
    key,
    content: flagInUrl.describe("Adds the text and the vector of each chunk."),
    from: countInUrl.describe("The number of the first chunk of each list."),
  },
  purge: { keys: list(z.string()) },
} satisfies Partial<RequestShapes>;
