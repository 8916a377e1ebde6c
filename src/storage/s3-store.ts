import { SeracError, quote } from "../base/errors.js";
import { checkKey, checkRange, isKeyPrefix, keyProblem, pageLimit } from "./keys.js";
import { type ConnectionOptions, S3Connection, uploadMs } from "./s3/connection.js";
import { download } from "./s3/download.js";
import { type Encryption, type EncryptionMembers, encryptionMembersOf, proveEncryption } from "./s3/encryption.js";
import { explain } from "./s3/failures.js";
import { type ObjectAddress, upload } from "./s3/upload.js";
import type {
  ByteRange,
  ListedObject,
  ListOptions,
  ListPage,
  PutCondition,
  PutOutcome,
  Store,
  StoredObject,
} from "./store.js";

const BUCKET_NAME = /^[A-Za-z0-9][\w.-]*$/;
/** SeaweedFS answers a GET of "a" with an empty body and this ETag when only "a/b" exists. */
const FOLDER_ETAG = '""';

export interface S3StoreOptions extends ConnectionOptions {
  readonly bucket: string;
  /** The folder of the bucket that holds the store. */
  readonly prefix?: string;
  readonly encryption?: Encryption;
  /** Has the first write wait until the server is seen to encrypt an object of this key. */
  readonly proofKey?: string;
}

/** A store in a bucket of S3, or of any server that speaks its protocol and enforces conditional writes. */
export class S3Store implements Store {
  readonly url: string;
  private readonly bucket: string;
  /** Empty, or ends in a slash. */
  private readonly prefix: string;
  private readonly connection: S3Connection;
  private readonly encryption: EncryptionMembers;
  private readonly proofKey: string | undefined;
  private proof: Promise<void> | undefined;
  private readonly deletes = new Set<Promise<unknown>>();

  constructor(options: S3StoreOptions) {
    const { bucket, endpoint } = options;
    const prefix = (options.prefix ?? "").replace(/^\/+|\/+$/g, "");
    if (!BUCKET_NAME.test(bucket)) {
      throw new SeracError("invalid", `${quote(bucket)} is no bucket name; give the store as s3://bucket/prefix`);
    }
    const problem = prefix && keyProblem(prefix);
    if (problem) throw new SeracError("invalid", `the store's prefix ${quote(prefix)} ${problem}`);
    if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
      throw new SeracError("invalid", `the S3 endpoint ${quote(endpoint)} is no URL; give it as https://host:port`);
    }
    this.bucket = bucket;
    this.prefix = prefix && `${prefix}/`;
    this.url = `s3://${bucket}${prefix && `/${prefix}`}`;
    this.connection = new S3Connection(options);
    this.encryption = encryptionMembersOf(options.encryption);
    this.proofKey = options.encryption && options.proofKey;
  }

  async get(key: string, range?: ByteRange, into?: Uint8Array): Promise<StoredObject | undefined> {
    const address = this.addressOf(key);
    if (range) checkRange(key, range);
    const reply = await this.connection.send((attempt) => download(attempt, address, range, into));
    if (reply.ok) return reply.value.etag === FOLDER_ETAG && reply.value.bytes.length === 0 ? undefined : reply.value;
    if (reply.failure.name === "NoSuchKey") return undefined;
    // The object exists, and the range starts past its end.
    if (range && reply.failure.status === 416) return { bytes: new Uint8Array(0), etag: "" };
    throw explain(`read ${this.url}/${key}`, reply.failure);
  }

  async head(key: string): Promise<ListedObject | undefined> {
    const address = this.addressOf(key);
    const reply = await this.connection.send(({ s3, options }) => s3.headObject(address, options));
    if (reply.ok) {
      const { ContentLength: size = 0, ETag, LastModified } = reply.value;
      return ETag === FOLDER_ETAG && size === 0 ? undefined : { key, size, modifiedAtMs: LastModified?.getTime() };
    }
    if (reply.failure.status === 404) return undefined;
    throw explain(`read ${this.url}/${key}`, reply.failure);
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    const address = this.addressOf(key);
    if (this.proofKey !== undefined) await this.proveOnce(this.proofKey);
    await upload(this.connection, address, body, this.encryption);
  }

  async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    const address = this.addressOf(key);
    // Servers take an empty If-Match for none, and would write.
    if ("ifMatch" in condition && condition.ifMatch === "") return { outcome: "refused" };
    if (this.proofKey !== undefined) await this.proveOnce(this.proofKey);
    const header = "ifMatch" in condition ? { IfMatch: condition.ifMatch } : { IfNoneMatch: "*" };
    const reply = await this.connection.send(
      ({ s3, options }) => s3.putObject({ ...address, ...header, ...this.encryption, Body: bytes }, options),
      { repeatable: false, extraMs: uploadMs(bytes) },
    );
    if (reply.ok) {
      const etag = reply.value.ETag;
      if (etag) return { outcome: "written", etag };
      return { outcome: "unknown", cause: new Error(`the reply to a write of ${this.url}/${key} has no ETag`) };
    }
    const { failure } = reply;
    // S3 answers If-Match on a missing object with 404.
    if (failure.status === 412 || failure.name === "NoSuchKey") return { outcome: "refused" };
    const error = explain(`write ${this.url}/${key}`, failure);
    if (failure.verdict === "uncertain") return { outcome: "unknown", cause: error };
    throw error;
  }

  async list(prefix: string, options: ListOptions = {}): Promise<ListPage> {
    const MaxKeys = pageLimit(options);
    if (!isKeyPrefix(prefix)) return { objects: [], truncated: false };
    const StartAfter = options.after ? this.prefix + options.after : undefined;
    const query = { Bucket: this.bucket, Prefix: this.prefix + prefix, StartAfter, MaxKeys };
    for (let ContinuationToken: string | undefined; ;) {
      const reply = await this.connection.send((attempt) =>
        attempt.s3.listObjectsV2({ ...query, ContinuationToken }, attempt.options),
      );
      if (!reply.ok) throw explain(`list ${this.url}/${prefix}`, reply.failure);
      const { Contents = [], IsTruncated = false, NextContinuationToken } = reply.value;
      const objects = Contents.map(({ Key = "", Size = 0, LastModified }) => ({
        key: Key.slice(this.prefix.length),
        size: Size,
        ...(options.withTimes && { modifiedAtMs: LastModified?.getTime() }),
      }))
        // Consoles mark a folder with an object whose name ends in a slash.
        .filter(({ key }) => !keyProblem(key));
      // A page can be empty with more to come, and the caller would have no key to go on from.
      if (objects.length > 0 || !IsTruncated) return { objects, truncated: IsTruncated };
      if (!NextContinuationToken || NextContinuationToken === ContinuationToken) {
        throw new SeracError("unsupported", `the listing of ${this.url}/${prefix} does not advance; check the server`);
      }
      ContinuationToken = NextContinuationToken;
    }
  }

  async delete(key: string): Promise<void> {
    const address = this.addressOf(key);
    const sent = this.connection.send(({ s3, options }) => s3.deleteObject(address, options));
    this.deletes.add(sent);
    const reply = await sent.finally(() => this.deletes.delete(sent));
    if (!reply.ok && reply.failure.name !== "NoSuchKey") throw explain(`delete ${this.url}/${key}`, reply.failure);
  }

  /** Deletes that are under way, such as the probe's, get to end their attempt. */
  close(): Promise<void> {
    return this.connection.close(this.deletes);
  }

  private proveOnce(key: string): Promise<void> {
    return (this.proof ??= proveEncryption(this.connection, this.addressOf(key), this.encryption).catch(
      (error: unknown) => {
        this.proof = undefined;
        throw error;
      },
    ));
  }

  private addressOf(key: string): ObjectAddress {
    checkKey(key);
    return { Bucket: this.bucket, Key: this.prefix + key };
  }
}
