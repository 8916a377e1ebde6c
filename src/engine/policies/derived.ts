import { unless } from "../../base/errors.js";
import type { ChunkRow } from "../../ingest/chunks/chunk-rows.js";
import { readPolicy } from "../../objects/policy-record.js";
import type { ObjectVersion } from "../../objects/records.js";
import { versionsOf } from "../../objects/versions.js";
import { DEFAULT_TEXT_FIELD } from "../operations.js";
import type { BucketContext } from "./context.js";
import { readKeptChunks } from "./kept-chunks.js";
import type { DerivedChunks, DerivedReply, DerivedRequest } from "./operations.js";
import { atTarget, targetsOf } from "./targets.js";

const CHUNKS_WITH_CONTENT = 1000;

/** It asks the indexes themselves, so it also shows chunks that are about to be removed. */
export async function listDerived(context: BucketContext, request: DerivedRequest): Promise<DerivedReply> {
  const { ledger, bucket, documents } = context;
  const { record, versions } = await ledger.read(async (records) => {
    const versions: ObjectVersion[] = [];
    for await (const version of versionsOf(records, request.key))
      if (!version.deleteMarker && version.kept) versions.push(version);
    return { record: await readPolicy(records), versions };
  });
  const indexes: DerivedReply["indexes"][number][] = [];
  let textField = DEFAULT_TEXT_FIELD;
  for (const [role, target] of targetsOf(record)) {
    const stored = await atTarget(role, target, (address) =>
      documents.read(address, { origin: bucket, source: request.key }),
    );
    if (role === "serving" && stored) textField = stored.layout.textField;
    const rows = (await stored?.load().catch(unless("not_found"))) ?? [];
    if (!stored || rows.length === 0) continue;
    const { vectorBucket, index } = target;
    indexes.push({ vectorBucket, index, role, ...show(rows, stored.layout.textField, request) });
  }
  const kept: DerivedReply["kept"][number][] = [];
  for (const version of versions)
    kept.push({ versionId: version.versionId, ...show(await readKeptChunks(context, version), textField, request) });
  return { indexes, kept };
}

function show(rows: readonly ChunkRow[], textField: string, { content, from = 0 }: DerivedRequest): DerivedChunks {
  const chunks = rows
    .slice(from, content ? from + CHUNKS_WITH_CONTENT : undefined)
    .map(({ key, metadata, vector }) =>
      content
        ? { key, metadata, vector: Array.from(vector) }
        : { key, metadata: Object.fromEntries(Object.entries(metadata).filter(([field]) => field !== textField)) },
    );
  return { chunkCount: rows.length, chunks };
}
