import { corrupt, hasCode, quote, refuse } from "../../../base/errors.js";
import { hasKind } from "../../../objects/errors.js";
import type { ObjectStore } from "../../../objects/object-store.js";
import type { ObjectVersion } from "../../../objects/records.js";
import type { ObjectName } from "../../../objects/requests.js";
import { isTableBucket } from "../../../objects/table-buckets.js";
import { checkRange } from "../../../storage/keys.js";
import type { FileSystem, ListedFile } from "../../../tables/files/file-system.js";
import { canonicalFolder, canonicalPath, splitS3Path } from "../../../tables/files/paths.js";
import { notAllowed } from "./allowed-locations.js";

function nameOf(path: string): ObjectName {
  return splitS3Path(path) ?? refuse(`${quote(path)} does not begin with s3://`);
}

function describe(path: string, { size, modifiedAtMs }: ObjectVersion): ListedFile {
  return { path, sizeBytes: size, modifiedAtMs };
}

/** For `catch`. A dropped table's bucket holds nothing; any other name that is not ours may be a bucket elsewhere. */
function unlessAbsent(path: string): (error: unknown) => undefined {
  return (error) => {
    if (hasKind(error, "NoSuchKey")) return;
    if (!hasKind(error, "NoSuchBucket")) throw error;
    if (!isTableBucket(nameOf(path).bucket)) throw notAllowed(path);
  };
}

/** The objects of Serac's own S3 API, as `s3://bucket/key`. */
export function bucketFiles(objects: ObjectStore): FileSystem {
  const find = async (path: string): Promise<ObjectVersion | undefined> => {
    const name = nameOf(path);
    if (name.key === "") return objects.buckets.get(name.bucket).then(() => undefined, unlessAbsent(path));
    return (await objects.head(name).catch(unlessAbsent(path)))?.version;
  };
  return {
    async read(path, range) {
      if (range) checkRange(path, range);
      const version = await find(path);
      if (!version) throw corrupt(path, "is missing");
      const { offset, length } = range ?? { offset: 0, length: version.size };
      const bytes = new Uint8Array(Math.max(0, Math.min(length, version.size - offset)));
      let filled = 0;
      try {
        for await (const chunk of objects.readBody(nameOf(path).bucket, version, range)) {
          bytes.set(chunk, filled);
          filled += chunk.length;
        }
      } catch (error) {
        if (hasKind(error, "NoSuchKey")) throw corrupt(path, "is missing", error);
        throw hasCode(error, "corrupt") ? corrupt(path, `is damaged: ${error.message}`, error) : error;
      }
      return bytes;
    },
    async stat(path) {
      const version = await find(path);
      return version && describe(path, version);
    },
    async write(path, body) {
      await objects.put({ ...nameOf(path), body }).catch((error: unknown) => {
        throw hasKind(error, "NoSuchBucket") ? notAllowed(path) : error;
      });
    },
    async *list(folder, startAfter) {
      const { bucket, key: prefix } = nameOf(`${canonicalFolder(folder)}/`);
      let after = startAfter && nameOf(startAfter).key;
      do {
        const page = await objects.list({ bucket, prefix, after }).catch(unlessAbsent(folder));
        for (const version of page?.items ?? []) {
          // Some clients mark a folder with an object whose name ends in a slash.
          if (!version.key.endsWith("/")) yield describe(`s3://${bucket}/${version.key}`, version);
        }
        after = page?.next?.after;
      } while (after !== undefined);
    },
    delete: async (path) => void (await objects.delete(nameOf(path)).catch(unlessAbsent(path))),
    canonical: canonicalPath,
  };
}
