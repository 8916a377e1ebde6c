import { quote, SeracError } from "../../base/errors.js";
import { RootPointer } from "../../storage/root-pointer.js";
import { listRootKeys } from "../../storage/witness.js";
import { checkName } from "../check-input.js";
import type { VectorContext } from "../context.js";
import { bucketKey, BUCKETS_PREFIX, indexesPrefix } from "../layout.js";
import type { IndexMode, IndexRoot } from "../root.js";
import { listRoots, type NamePage, type NamePageRequest } from "./list-roots.js";

/** What a bucket's owner may change. */
export interface BucketAttributes {
  readonly tags: Readonly<Record<string, string>>;
  readonly defaultIndexMode: IndexMode;
  /** A bucket policy's text. */
  readonly policy?: string;
}

export interface Bucket {
  readonly name: string;
  readonly createdAtMs: number;
  readonly attributes: BucketAttributes;
}

/** "deleting" is still a bucket in every way; creating an index in it calls the deletion off. */
type BucketRoot = { readonly state: "live" | "deleting"; readonly bucket: Bucket } | { readonly state: "deleted" };

/**
 * Vector buckets. Deleting one must not race with creating an index in it, and no write can change both roots. So the
 * deleter marks the bucket and then looks at the indexes, while the creator claims its name and then looks at the
 * bucket. One of them must see the other.
 */
export class Buckets {
  private readonly context: VectorContext;

  constructor(context: VectorContext) {
    this.context = context;
  }

  async create(name: string, attributes: Partial<BucketAttributes> = {}): Promise<Bucket> {
    const { tags = {}, defaultIndexMode = "ENHANCED", policy } = attributes;
    const bucket = {
      name,
      createdAtMs: this.context.runtime.clock.now(),
      attributes: { tags, defaultIndexMode, policy },
    };
    await this.pointer(name).update((base) => {
      if (bucketOf(base?.value))
        throw new SeracError("conflict", `a vector bucket named ${quote(name)} already exists`);
      return { state: "live", bucket };
    });
    return bucket;
  }

  async get(name: string): Promise<Bucket> {
    return existing(name, (await this.pointer(name).read())?.value);
  }

  list(request: NamePageRequest): Promise<NamePage<Bucket>> {
    return listRoots(this.context.store, BUCKETS_PREFIX, request, async (name) =>
      bucketOf((await this.pointer(name).read())?.value),
    );
  }

  /** `change` may be called more than once. */
  async update(name: string, change: (attributes: BucketAttributes) => BucketAttributes): Promise<void> {
    await this.pointer(name).update((base) => {
      const bucket = existing(name, base?.value);
      return { state: "live", bucket: { ...bucket, attributes: change(bucket.attributes) } };
    });
  }

  /** Refuses a bucket that has an index. */
  async delete(name: string): Promise<void> {
    const pointer = this.pointer(name);
    await pointer.update((base) => ({ state: "deleting", bucket: existing(name, base?.value) }));
    // This swap succeeds only if the mark stood all through the look at the indexes.
    await pointer.update(async (base) => {
      existing(name, base?.value);
      if (base?.value.state !== "deleting")
        throw new SeracError(
          "conflict",
          `vector bucket ${quote(name)} was changed while it was being deleted; try again`,
        );
      await this.checkEmpty(name);
      return { state: "deleted" };
    });
  }

  /** For the creator of an index, after its claim: returns the bucket, and defeats a deletion under way. */
  async retain(name: string): Promise<Bucket> {
    const { latest } = await this.pointer(name).update((base) =>
      base?.value.state === "deleting" ? { ...base.value, state: "live" } : undefined,
    );
    return existing(name, latest?.value);
  }

  private async checkEmpty(name: string): Promise<void> {
    const { store, runtime } = this.context;
    for await (const key of listRootKeys(store, indexesPrefix(name))) {
      await new RootPointer<IndexRoot>(store, runtime, key).update((base) => {
        if (base?.value.state === "live")
          throw new SeracError("conflict", `vector bucket ${quote(name)} is not empty; delete its indexes first`);
        return base?.value.state === "claimed" ? { state: "dropped" } : undefined;
      });
    }
  }

  private pointer(name: string): RootPointer<BucketRoot> {
    checkName("bucket", name);
    return new RootPointer(this.context.store, this.context.runtime, bucketKey(name));
  }
}

function bucketOf(root: BucketRoot | undefined): Bucket | undefined {
  return root?.state === "deleted" ? undefined : root?.bucket;
}

function existing(name: string, root: BucketRoot | undefined): Bucket {
  const bucket = bucketOf(root);
  if (!bucket) throw new SeracError("not_found", `there is no vector bucket named ${quote(name)}`);
  return bucket;
}
