import { quote, refuse } from "../../base/errors.js";
import type { Entry, Listing, Origin } from "./origin.js";
import type { PathRules } from "./path-rules.js";
import { type BucketOptions, type ListedObject, S3Bucket, versionOf } from "./s3-bucket.js";

export interface S3OriginOptions extends BucketOptions {
  readonly rules: PathRules;
  /** Serac's own store, as an `s3://` URL, if it is on the same server. */
  readonly ownStore?: string;
}

/** A prefix is a folder: `s3://b/docs` has `docs/a.md`, and not `docs-old/a.md`. If it is no folder, it may be one object. */
export async function openS3Origin(url: string, options: S3OriginOptions): Promise<Origin> {
  const { name, path } = parseUrl(url);
  const bucket = new S3Bucket(name, options);
  try {
    const isObject =
      path !== "" &&
      !url.endsWith("/") &&
      !(await firstUnder(bucket, `${path}/`)) &&
      (await firstUnder(bucket, path))?.key === path;
    if (!isObject) return new S3Origin(bucket, path && `${path}/`, options);
    const nameAt = path.lastIndexOf("/") + 1;
    return new S3Origin(bucket, path.slice(0, nameAt), options, path.slice(nameAt));
  } catch (error) {
    await bucket.close();
    throw error;
  }
}

function parseUrl(url: string): { name: string; path: string } {
  const [, name, path = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*?)\/?)?$/is.exec(url) ?? [];
  return name === undefined ? refuse(`${quote(url)} names no bucket; give s3://bucket/prefix`) : { name, path };
}

async function firstUnder(bucket: S3Bucket, prefix: string): Promise<ListedObject | undefined> {
  for await (const object of bucket.list(prefix, 1)) return object;
  return undefined;
}

class S3Origin implements Origin {
  readonly url: string;

  /** `prefix` is empty, or ends in a slash. `only` is the one object below it to list. */
  constructor(
    private readonly bucket: S3Bucket,
    private readonly prefix: string,
    private readonly options: S3OriginOptions,
    private readonly only?: string,
  ) {
    this.url = `s3://${bucket.name}/${prefix}`.slice(0, -1);
  }

  async list(): Promise<Listing> {
    const { bucket, prefix, only } = this;
    const { rules, ownStore } = this.options;
    const store = ownStore?.replace(/\/*$/, "/");
    // A store that holds the whole origin, such as one at the top of the bucket, hides none of it.
    const isOwn = (source: string): boolean =>
      store !== undefined && store.length > this.url.length && `${this.url}/${source}`.startsWith(store);
    const entries: Entry[] = [];
    for await (const object of bucket.list(prefix + (only ?? ""))) {
      const source = object.key.slice(prefix.length);
      // Consoles mark a folder with an object whose name ends in a slash.
      if (object.key.endsWith("/") || (only === undefined ? !rules.takes(source) || isOwn(source) : source !== only)) {
        continue;
      }
      entries.push({ source, version: versionOf(object), size: object.size, open: () => bucket.open(object) });
    }
    const covers = (source: string): boolean => only === undefined || source === only;
    return { entries, skipped: [], failed: [], isEmpty: only === undefined && entries.length === 0, covers };
  }

  close(): Promise<void> {
    return this.bucket.close();
  }
}
