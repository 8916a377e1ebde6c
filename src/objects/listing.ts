import { compareUtf8 } from "../base/utf8-order.js";
import type { Records } from "../storage/ledger/records.js";
import { checkUnicode, pageSize } from "./check-input.js";
import { ObjectError } from "./errors.js";
import { escapeKey, historyKey, pastGroupOf, pastPrefix, uploadKey } from "./record-keys.js";
import { HISTORY, NULL_VERSION, type ObjectVersion, UPLOADS, type Upload, type Version } from "./records.js";
import type { ListRequest, Listing } from "./requests.js";
import { currentObject, findVersion, scanCurrent } from "./versions.js";

type Position = Pick<ListRequest, "after" | "afterId">;

/** No id is later, so a key's versions all come after it. */
const NEWEST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff";

export function listObjects(records: Records, request: ListRequest): Promise<Listing<ObjectVersion>> {
  return listPage(request, ({ after }) => scanCurrent(records, { prefix: request.prefix, after }));
}

export function listUploads(records: Records, request: ListRequest): Promise<Listing<Upload>> {
  async function* scan({ after, afterId }: Position) {
    const start = after && (afterId ? uploadKey(after, afterId) : pastGroupOf(after));
    const options = { prefix: escapeKey(request.prefix ?? ""), after: start };
    for await (const [, upload] of records.scan(UPLOADS, options)) yield upload;
  }
  return listPage(request, scan, (upload) => upload.uploadId);
}

/** A page ends with a version's own id even if S3 shows "null", which keeps its place after the version is deleted. */
export async function listVersions(records: Records, request: ListRequest): Promise<Listing<Version>> {
  const { prefix = "", after } = request;
  let { afterId } = request;
  if (afterId) {
    if (!after) throw new ObjectError("InvalidArgument", "a version id to start after needs its key; give both");
    const version = await findVersion(records, after, afterId);
    if (afterId === NULL_VERSION) afterId = version?.id ?? NEWEST_ID;
  }
  const scan = (position: Position) => scanVersions(records, prefix, position);
  return listPage({ ...request, afterId }, scan, (version) => version.id);
}

/** Merges the current objects with the history, in which a key's versions follow its current one. */
async function* scanVersions(records: Records, prefix: string, { after, afterId }: Position): AsyncGenerator<Version> {
  let start = after && pastGroupOf(after);
  if (after && afterId) {
    start = historyKey(after, afterId);
    const current = after.startsWith(prefix) ? await currentObject(records, after) : undefined;
    if (current && current.id < afterId) yield current;
  }
  const history = records.scan(HISTORY, { prefix: escapeKey(prefix), after: start });
  try {
    let older = await history.next();
    for await (const current of scanCurrent(records, { prefix, after })) {
      for (; !older.done && compareUtf8(older.value[1].key, current.key) < 0; older = await history.next()) {
        yield older.value[1];
      }
      yield current;
    }
    for (; !older.done; older = await history.next()) yield older.value[1];
  } finally {
    await history.return(undefined);
  }
}

async function listPage<Item extends { readonly key: string }>(
  request: ListRequest,
  scan: (position: Position) => AsyncGenerator<Item>,
  idOf?: (item: Item) => string,
): Promise<Listing<Item>> {
  const { prefix = "", delimiter = "", after = "", afterId = "" } = request;
  for (const [what, text] of Object.entries({ prefix, delimiter, marker: after, "id marker": afterId })) {
    checkUnicode(what, text);
  }
  const limit = pageSize(request.limit);
  const commonPrefixOf = (key: string): string | undefined => {
    const at = delimiter && key.startsWith(prefix) ? key.indexOf(delimiter, prefix.length) : -1;
    return at < 0 ? undefined : key.slice(0, at + delimiter.length);
  };

  const items: Item[] = [];
  const commonPrefixes: string[] = [];
  let next: Listing<Item>["next"];
  // A common prefix that holds the starting point does not come after it, and so is left out.
  let skipped = commonPrefixOf(after);
  do {
    const position = skipped ? { after: pastPrefix(skipped) } : { after: after || undefined, afterId };
    skipped = undefined;
    for await (const item of scan(position)) {
      if (items.length + commonPrefixes.length === limit) return { items, commonPrefixes, next };
      skipped = commonPrefixOf(item.key);
      if (skipped) {
        commonPrefixes.push(skipped);
        next = { after: skipped };
        break;
      }
      items.push(item);
      next = idOf ? { after: item.key, afterId: idOf(item) } : { after: item.key };
    }
  } while (skipped);
  return { items, commonPrefixes };
}
