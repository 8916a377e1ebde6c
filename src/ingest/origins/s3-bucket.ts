import type { Readable } from "node:stream";
import { MIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import type { Pairs } from "../../objects/records.js";
import { type ConnectionOptions, S3Connection } from "../../storage/s3/connection.js";
import { explain, type Failure } from "../../storage/s3/failures.js";
import { DocumentChanged, type OpenDocument } from "./origin.js";

export interface BucketOptions extends ConnectionOptions {
  /** Turns the header of a metadata value into its text. */
  readonly decodeMetadata?: (header: string) => string;
}

export interface ListedObject {
  readonly key: string;
  readonly etag: string;
  readonly size: number;
  readonly modifiedAtMs: number;
}

/** An object is read in parts, so that no connection stands idle while its reader waits for its turn. */
const PART_BYTES = 8 * MIB;
/** With these, a server says that it has no tags, or will not show them. */
const NO_TAGS = new Set([403, 405, 501]);

const bare = (etag: string): string => etag.replaceAll('"', "");

/** New metadata or a new type keeps the ETag, and shows only in the time. */
export function versionOf({ etag, modifiedAtMs }: Pick<ListedObject, "etag" | "modifiedAtMs">): string {
  return `${bare(etag)}-${Math.floor(modifiedAtMs / 1000)}`;
}

/** Someone else's bucket, which is only ever read. */
export class S3Bucket {
  private readonly connection: S3Connection;

  constructor(
    readonly name: string,
    private readonly options: BucketOptions,
  ) {
    this.connection = new S3Connection(options);
  }

  /** In key order. It rejects rather than end early. */
  async *list(prefix: string, pageSize?: number): AsyncGenerator<ListedObject> {
    // XML cannot hold every character that a key can.
    const query = { Bucket: this.name, Prefix: prefix, MaxKeys: pageSize, EncodingType: "url" as const };
    const what = `list s3://${this.name}/${prefix}`;
    for (let ContinuationToken: string | undefined; ;) {
      const reply = await this.connection.send(({ s3, options }) =>
        s3.listObjectsV2({ ...query, ContinuationToken }, options),
      );
      if (!reply.ok) throw listFailure(what, reply.failure);
      const { Contents = [], IsTruncated, NextContinuationToken, EncodingType } = reply.value;
      for (const { Key = "", ETag = "", Size = 0, LastModified } of Contents) {
        const key = EncodingType === "url" ? decodeURIComponent(Key.replaceAll("+", " ")) : Key;
        yield { key, etag: ETag, size: Size, modifiedAtMs: LastModified?.getTime() ?? 0 };
      }
      if (IsTruncated === false) return;
      if (!NextContinuationToken || NextContinuationToken === ContinuationToken) {
        throw new SeracError("unavailable", `cannot ${what}: the listing stops before its end; check the server`);
      }
      ContinuationToken = NextContinuationToken;
    }
  }

  async open(listed: ListedObject): Promise<OpenDocument | undefined> {
    const { key } = listed;
    const reply = await this.connection.send(({ s3, options }) =>
      s3.headObject({ Bucket: this.name, Key: key }, options),
    );
    if (!reply.ok && reply.failure.status === 404) return undefined;
    if (!reply.ok) throw this.readFailure(key, reply.failure);
    const { ETag: etag = "", ContentLength: size = 0, LastModified, Metadata = {} } = reply.value;
    // The next listing is compared with this version, and servers round the time in more than one way.
    const modifiedAtMs = bare(etag) === bare(listed.etag) ? listed.modifiedAtMs : (LastModified?.getTime() ?? 0);
    return {
      version: versionOf({ etag, modifiedAtMs }),
      modifiedAtMs,
      size,
      contentType: reply.value.ContentType,
      contentEncoding: reply.value.ContentEncoding,
      metadata: Object.entries(Metadata).map(([name, value]) => [name, this.options.decodeMetadata?.(value) ?? value]),
      tags: await this.tagsOf(key),
      read: () => this.read(key, etag, size),
    };
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async tagsOf(key: string): Promise<Pairs> {
    const reply = await this.connection.send(({ s3, options }) =>
      s3.getObjectTagging({ Bucket: this.name, Key: key }, options),
    );
    if (reply.ok) return (reply.value.TagSet ?? []).map(({ Key = "", Value = "" }) => [Key, Value]);
    if (NO_TAGS.has(reply.failure.status ?? 0)) return [];
    throw this.readFailure(key, reply.failure);
  }

  private async *read(key: string, etag: string, size: number): AsyncGenerator<Uint8Array> {
    for (let at = 0; at < size;) {
      const Range = size > PART_BYTES ? `bytes=${at}-${Math.min(size, at + PART_BYTES) - 1}` : undefined;
      const reply = await this.connection.send(async ({ s3, options, progress }) => {
        const response = await s3.getObject({ Bucket: this.name, Key: key, Range, IfMatch: etag }, options);
        const pieces: Buffer[] = [];
        // On Node, the SDK's body is the HTTP response stream.
        for await (const piece of response.Body as Readable) {
          pieces.push(piece);
          progress();
        }
        return { bytes: Buffer.concat(pieces), etag: response.ETag ?? etag };
      });
      if (!reply.ok) throw this.readFailure(key, reply.failure);
      const { bytes } = reply.value;
      at += bytes.length;
      // Not every server heeds If-Match.
      if (bare(reply.value.etag) !== bare(etag) || bytes.length === 0 || at > size) throw new DocumentChanged();
      yield bytes;
    }
  }

  /** A refusal is "invalid", since it is about this object, and trying again will not help. */
  private readFailure(key: string, failure: Failure): SeracError {
    const { status, name, cause } = failure;
    if (status === 404 || status === 412 || status === 416) return new DocumentChanged();
    if (name === "InvalidObjectState") return new SeracError("invalid", "it is archived; restore it", { cause });
    if (status === 403) return new SeracError("invalid", "these credentials may not read it", { cause });
    const error = explain(`read s3://${this.name}/${key}`, failure);
    return failure.verdict === "rejected" ? new SeracError("invalid", error.message, { cause }) : error;
  }
}

/** The usual advice is about a store, which needs more rights and is named by another flag. */
function listFailure(what: string, failure: Failure): SeracError {
  const { status, name, cause } = failure;
  const failed = (advice: string): SeracError => new SeracError("unavailable", `cannot ${what}: ${advice}`, { cause });
  if (name === "NoSuchBucket") return failed("the bucket does not exist; check its name and --source-endpoint");
  if (status !== 403) return explain(what, failure);
  return failed(`access is denied (${name}); check the credentials, and that they may list and get objects`);
}
