import type { Backend } from "../client/backend.js";
import { plainRequest } from "../client/plain-request.js";
import type { Serac } from "../client/serac.js";
import type { PutDocumentReply } from "../engine/document-operations.js";
import type { SyncTarget } from "../engine/origin-sync.js";
import type { Pairs } from "../objects/records.js";

/** A sync streams each document from its origin, which no `body` of the method `putDocument` can do. */
export function syncTargetOf({ query, prepareDocuments, deleteDocument }: Serac, backend: Backend): SyncTarget {
  return {
    query,
    prepareDocuments,
    deleteDocument,
    async putDocument({ size, read, signal = new AbortController().signal, modifiedAtMs, metadata, tags, ...named }) {
      const modified = modifiedAtMs === undefined ? undefined : new Date(modifiedAtMs);
      const request = plainRequest({ ...named, modified, metadata: objectOf(metadata), tags: objectOf(tags) });
      // It is the reply of the operation with that name.
      return (await backend.perform({
        name: "putDocument",
        request,
        upload: { size, read },
        signal,
      })) as PutDocumentReply;
    },
  };
}

function objectOf(pairs: Pairs = []): Record<string, string> | undefined {
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}
