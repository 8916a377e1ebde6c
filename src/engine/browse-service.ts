import pLimit from "p-limit";
import { quote, refuse, unless } from "../base/errors.js";
import { checkObjectKey, checkUnicode } from "../objects/check-input.js";
import { hasKind, ObjectError } from "../objects/errors.js";
import { MAX_PAGE } from "../objects/limits.js";
import type { Bucket, ObjectVersion } from "../objects/records.js";
import { isTableBucket } from "../objects/table-buckets.js";
import { checkBodySize } from "../objects/write-body.js";
import type { IndexInfo } from "../vectors/catalog/indexes.js";
import { listRoots } from "../vectors/catalog/list-roots.js";
import { checkCount } from "../vectors/check-input.js";
import { INDEXES_PREFIX } from "../vectors/layout.js";
import { type IndexName, textFieldOf } from "../vectors/root.js";
import type * as Api from "./browse-operations.js";
import type { Engine } from "./engine.js";
import { isIndexBucket } from "./lakehouse/index-tables/index-files.js";
import { asObjects } from "./lakehouse/index-tables/index-objects.js";
import type { BucketName } from "./policies/operations.js";

const PARALLEL_READS = 16;
/** An index's name, after its bucket's in a listing of all buckets. */
const INDEX_POSITION = /^(?:[a-z0-9][a-z0-9.-]{2,62}\/)?[a-z0-9][a-z0-9.-]{2,62}$/;

/** What a store holds, on an engine in this process. */
export class BrowseService implements Api.BrowseOperations {
  constructor(private readonly engine: Engine) {}

  async listIndexes(
    request: Partial<BucketName> & Api.PageRequest,
  ): Promise<{ indexes: Api.IndexSummary[] } & Api.PageReply> {
    const { indexes, parts } = this.engine;
    const page = checkedPage(request);
    if (page.after !== undefined && !INDEX_POSITION.test(page.after)) {
      refuse(`"after" must be the "next" of the page before, not ${quote(page.after)}`);
    }
    const find = (name: string): Promise<IndexInfo | undefined> => {
      const [bucket = "", index = ""] = name.split("/");
      return indexes.get({ bucket, index }).catch(unless("not_found"));
    };
    const { items, next } = await (request.bucket === undefined
      ? listRoots(parts.vectors.store, INDEXES_PREFIX, page, find)
      : indexes.list(request.bucket, page));
    return { indexes: items.map(describeIndex), ...(next && { next }) };
  }

  deleteIndex({ bucket, index }: IndexName): Promise<void> {
    return this.engine.dropIndex({ bucket, index });
  }

  async listFields({ bucket, index }: IndexName): Promise<{ fields: Api.FieldSummary[] }> {
    return { fields: await this.engine.fields({ bucket, index }) };
  }

  async listBuckets(request: Api.PageRequest): Promise<{ buckets: Api.BucketSummary[] } & Api.PageReply> {
    const { after, limit } = checkedPage(request);
    const found = await this.engine.objects.buckets.list({ after, limit: limit + 1 });
    const buckets = await pLimit(PARALLEL_READS).map(found.slice(0, limit), (bucket) => this.describeBucket(bucket));
    return { buckets, ...(found.length > limit && { next: buckets.at(-1)?.bucket }) };
  }

  async createBucket({ bucket }: BucketName): Promise<Api.BucketSummary> {
    const { buckets } = this.engine.objects;
    const made = await buckets.create(bucket).catch((error: unknown) => {
      if (hasKind(error, "BucketAlreadyOwnedByYou")) return buckets.get(bucket);
      throw error;
    });
    return this.describeBucket(made);
  }

  async listObjects(
    request: BucketName & Api.PageRequest & { readonly prefix?: string },
  ): Promise<{ objects: Api.ObjectSummary[] } & Api.PageReply> {
    const { bucket, prefix } = request;
    checkNotIndexBucket(bucket);
    const { items, next } = await this.engine.objects.list({ bucket, prefix, ...checkedPage(request) });
    const keys = items.map(({ key }) => key);
    const statuses = isTableBucket(bucket) ? [] : await this.engine.policies.statusesOf(bucket, keys);
    const byKey = new Map(statuses.map((status) => [status.key, status]));
    const objects = items.map((item) => ({ ...describeObject(item), ...byKey.get(item.key) }));
    return { objects, ...(next && { next: next.after }) };
  }

  async putObject(request: Api.PutObjectRequest): Promise<Api.ObjectSummary> {
    const { bucket, key, size } = request;
    checkNotIndexBucket(bucket);
    checkBodySize(key, size);
    const headers = {
      contentType: checkedHeader("contentType", request.contentType),
      contentEncoding: checkedHeader("contentEncoding", request.contentEncoding),
    };
    const metadata = Object.entries(request.metadata ?? {});
    for (const text of metadata.flat()) checkUnicode("the metadata", text);
    const tags = Object.entries(request.tags ?? {});
    const { version } = await this.engine.objects.put({ bucket, key, headers, metadata, tags, body: bodyOf(request) });
    return describeObject(version);
  }

  async getObject({ bucket, key }: Api.ObjectName): Promise<Api.ObjectContent> {
    const { objects, lakehouse } = this.engine;
    checkObjectKey(key);
    const source = isIndexBucket(bucket) ? asObjects(lakehouse.indexTables.files) : objects;
    const { version } = await source.head({ bucket, key });
    return { size: version.size, ...typeOf(version), body: source.readBody(bucket, version) };
  }

  async deleteObject({ bucket, key }: Api.ObjectName): Promise<void> {
    checkNotIndexBucket(bucket);
    await this.engine.objects.delete({ bucket, key });
  }

  private async describeBucket({ name: bucket, createdAtMs }: Bucket): Promise<Api.BucketSummary> {
    const policy = await this.engine.policies.getEmbeddingPolicy({ bucket }).catch(unless("not_found"));
    return { bucket, created: new Date(createdAtMs).toISOString(), ...(policy && { policy }) };
  }
}

function checkedPage({ after, limit = MAX_PAGE }: Api.PageRequest): { after?: string; limit: number } {
  checkCount('"limit"', limit, MAX_PAGE);
  return { after, limit };
}

function checkNotIndexBucket(bucket: string): void {
  if (!isIndexBucket(bucket)) return;
  throw new ObjectError("AccessDenied", `bucket ${quote(bucket)} shows an index as a table, and takes only getObject`);
}

/** S3 gives it back as a header. */
function checkedHeader(name: string, value = ""): string | undefined {
  if (!/^[\t -~]*$/.test(value)) refuse(`"${name}" must be printable ASCII, not ${quote(value)}`);
  return value || undefined;
}

/** A body that fails is not stored. */
async function* bodyOf(request: Api.PutObjectRequest): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of request.read()) {
    if ((bytes += chunk.length) > request.size) break;
    yield chunk;
  }
  if (bytes === request.size) return;
  refuse(`the body has ${bytes < request.size ? "fewer" : "more"} than the ${request.size} bytes that were declared`);
}

function describeIndex(info: IndexInfo): Api.IndexSummary {
  const { bucket, index, createdAtMs } = info;
  const { dimension, metric, model } = info.definition;
  const created = new Date(createdAtMs).toISOString();
  return { bucket, index, dimension, metric, model, textField: textFieldOf(info), created };
}

function describeObject(object: ObjectVersion): Api.ObjectSummary {
  const { key, size, id: version, modifiedAtMs } = object;
  return { key, size, modified: new Date(modifiedAtMs).toISOString(), version, ...typeOf(object) };
}

function typeOf({ headers }: ObjectVersion): Pick<Api.ObjectContent, "contentType" | "contentEncoding"> {
  const { contentType, contentEncoding } = headers;
  return { ...(contentType && { contentType }), ...(contentEncoding && { contentEncoding }) };
}
