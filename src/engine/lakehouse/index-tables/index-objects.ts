import { createHash } from "node:crypto";
import { MIB } from "../../../base/bytes.js";
import { checkReadConditions } from "../../../objects/conditions.js";
import type { ObjectStore } from "../../../objects/object-store.js";
import { NULL_VERSION, type ObjectVersion } from "../../../objects/records.js";
import { selectRange } from "../../../objects/select-range.js";
import { noSuchKey } from "../../../objects/versions.js";
import type { FileSystem } from "../../../tables/files/file-system.js";

export type ObjectSource = Pick<ObjectStore, "head" | "readBody">;

const PIECE_BYTES = 2 * MIB;

/** The files of indexes' tables, to be read as the objects of their buckets. */
export function asObjects(files: FileSystem): ObjectSource {
  return {
    async head(request) {
      const { bucket, key, versionId = NULL_VERSION } = request;
      const path = `s3://${bucket}/${key}`;
      const file = versionId === NULL_VERSION ? await files.stat(path) : undefined;
      if (!file) throw noSuchKey(key);
      const { sizeBytes: size, modifiedAtMs = 0 } = file;
      // A file never changes. Clients take an ETag with a count of parts for no checksum.
      const etag = `${createHash("md5").update(`${size} ${path}`).digest("hex")}-1`;
      const attributes = { headers: {}, metadata: [], tags: [] };
      const bodies = [{ id: etag, size }];
      const version: ObjectVersion = { key, id: etag, versionId, modifiedAtMs, size, etag, bodies, ...attributes };
      checkReadConditions(version, request.conditions);
      return {
        bucket: { name: bucket, id: bucket, createdAtMs: 0, versioning: "unversioned", tags: [], lifecycle: [] },
        version,
        range: selectRange(version, request),
      };
    },
    async *readBody(bucket, { key, size }, range = { offset: 0, length: size }) {
      const end = range.offset + range.length;
      for (let offset = range.offset; offset < end; offset += PIECE_BYTES) {
        yield await files.read(`s3://${bucket}/${key}`, { offset, length: Math.min(PIECE_BYTES, end - offset) });
      }
    },
  };
}
