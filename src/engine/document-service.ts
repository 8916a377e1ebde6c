import { isDeepStrictEqual } from "node:util";
import { KIB } from "../base/bytes.js";
import { quote, refuse } from "../base/errors.js";
import { newId } from "../base/ids.js";
import type { Made } from "../ingest/chunks/chunk-maker.js";
import { type DocumentName, fieldOf, isChunkOf, relabel } from "../ingest/chunks/chunk-rows.js";
import { chunkCountOf } from "../ingest/chunks/read-chunks.js";
import type { Embedder } from "../models/embedder.js";
import { DEFAULT_MODEL } from "../models/models.js";
import { bucketNameProblem } from "../objects/check-input.js";
import type { Row } from "../vectors/row.js";
import { chooseChunking } from "./chunk-settings.js";
import {
  DEFAULT_ORIGIN,
  type DocumentOperations,
  type DocumentRequest,
  inheritChunking,
  parseChunking,
  type PrepareDocumentsReply,
  type PrepareDocumentsRequest,
  type PutDocumentReply,
  type PutDocumentRequest,
} from "./document-operations.js";
import type { Engine } from "./engine.js";

/** Together they fit a row's key. */
const MAX_BYTES = { origin: 2000, source: 2000, version: KIB };

/** Documents that are sent to an engine in this process. Only their chunks are kept. */
export class DocumentService implements DocumentOperations {
  constructor(private readonly engine: Engine) {}

  async prepareDocuments(request: PrepareDocumentsRequest): Promise<PrepareDocumentsReply> {
    const { bucket, index } = request;
    const embedder = await this.embedderOf(request);
    const chunking = chooseChunking(embedder, request);
    await this.engine.documents.prepareIndex({ bucket, index }, embedder);
    return { model: embedder.model, ...chunking };
  }

  async putDocument(request: PutDocumentRequest): Promise<PutDocumentReply> {
    const { documents, parts } = this.engine;
    const { runtime } = parts.vectors;
    const { bucket, index, size, contentType, contentEncoding, read, signal } = request;
    const { version = newId(runtime), modifiedAtMs = runtime.clock.now(), metadata = [], tags = [] } = request;
    const asked = checkedName(request);
    checkText("version", version);
    const embedder = await this.embedderOf(request);
    // Checked before the index is made, so that a refusal leaves nothing behind.
    if (request.chunkSize !== undefined || request.chunkOverlap !== undefined) chooseChunking(embedder, request);
    const { uuid } = await documents.prepareIndex({ bucket, index }, embedder);
    const address = { bucket, index, uuid };

    const stored = await documents.read(address, asked);
    const { first, layout } = stored;
    // "a" with "b/c" and "a/b" with "c" are one document, with the same keys. It belongs to the outer origin.
    const holder = holderOf(first) ?? asked;
    const isTakenOver = holder.origin.length > asked.origin.length;
    const name = isTakenOver ? asked : holder;
    const document = { ...name, version, modifiedAtMs, size, contentType, contentEncoding, metadata, tags, read };
    const chunking = chooseChunking(embedder, inheritChunking(request, parseChunking(fieldOf(first, "chunking"))));
    const kept = !isTakenOver && isChunkOf(first, document, chunking) && relabel(await stored.load(), document, layout);
    const made: Made = kept
      ? { state: "indexed", rows: kept, embedded: 0 }
      : await documents.maker.make({ document, ...chunking, layout, embedder, donors: stored.load, signal });
    signal?.throwIfAborted();
    const fresh = made.state === "indexed" ? made.rows : [];
    const changed = !isDeepStrictEqual(fresh[0]?.metadata, first?.metadata);
    if (isTakenOver) await documents.replace(address, holder, []);
    if (changed) await documents.replace(address, name, fresh);
    return made.state === "indexed"
      ? { state: "indexed", chunks: fresh.length, embedded: made.embedded, changed }
      : made;
  }

  async deleteDocument(request: DocumentRequest): Promise<{ deleted: number }> {
    const { documents, indexes } = this.engine;
    const { bucket, index } = request;
    const name = checkedName(request);
    const address = { bucket, index, uuid: (await indexes.get({ bucket, index })).uuid };
    const { first } = await documents.read(address, name);
    await documents.replace(address, holderOf(first) ?? name, []);
    return { deleted: chunkCountOf(first) };
  }

  private async embedderOf({ bucket, index, model }: PrepareDocumentsRequest): Promise<Embedder> {
    const { documents, models } = this.engine;
    return models.embedder(model ?? (await documents.findIndex({ bucket, index }))?.definition.model ?? DEFAULT_MODEL);
  }
}

function holderOf(first: Row | undefined): DocumentName | undefined {
  const [origin, source] = [fieldOf(first, "origin"), fieldOf(first, "source")];
  return typeof origin === "string" && typeof source === "string" ? { origin, source } : undefined;
}

function checkedName({ origin = DEFAULT_ORIGIN, source }: DocumentRequest): DocumentName {
  checkText("origin", origin);
  checkText("source", source);
  // Below a bucket's name, the keys would be those of its objects' chunks.
  if (bucketNameProblem(origin.split("/", 1).join()) === undefined) {
    refuse(
      `origin ${quote(origin)} begins with a bucket's name, and so belongs to that bucket's embedding policy; ` +
        `give a URL, or a name such as ${quote(`name:${origin}`)}`,
    );
  }
  return { origin, source };
}

function checkText(what: keyof typeof MAX_BYTES, text: string): void {
  if (text !== "" && text.isWellFormed() && Buffer.byteLength(text) <= MAX_BYTES[what]) return;
  refuse(`the ${what} ${quote(text)} must be 1 to ${MAX_BYTES[what]} bytes of valid Unicode`);
}
