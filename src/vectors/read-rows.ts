import { checksum } from "../base/bytes.js";
import { SeracError } from "../base/errors.js";
import { hasRow } from "./bitmap.js";
import { parseMetadata } from "./columns.js";
import { LIMITS } from "./limits.js";
import { MemtableRow } from "./memtable.js";
import { compareKeys, type Projection, type Row } from "./row.js";
import type { Segment } from "./segment/segment.js";
import type { IndexView } from "./vector-index.js";
import { bisect } from "../base/bisect.js";

export interface SegmentRow {
  readonly key: string;
  readonly segment: Segment;
  readonly row: number;
}

/** Where a live row is. */
export type Location = MemtableRow | SegmentRow;

export interface PageRequest extends Projection {
  /** Start after this key. */
  readonly after?: string;
  readonly limit: number;
  /** One of `count` disjoint parts of the index, for listing in parallel. A key never changes its part. */
  readonly part?: { readonly index: number; readonly count: number };
}

export interface Page {
  readonly rows: Row[];
  /** Whether rows follow the last one. */
  readonly truncated: boolean;
}

/** The rows that exist, in the order of the keys, each once. */
export function getRows(view: IndexView, keys: readonly string[], projection: Projection): Promise<Row[]> {
  return fetchRows(
    view,
    [...new Set(keys)].flatMap((key) => locate(view, key) ?? []),
    projection,
  );
}

function locate({ memtable, segments }: IndexView, key: string): Location | undefined {
  const recent = memtable.find(key);
  if (recent) return recent;
  for (const segment of segments) {
    const row = segment.keys.find(key);
    if (row >= 0 && hasRow(segment.live.bitmap, row)) return { key, segment, row };
  }
  return undefined;
}

/** Lists in key order, so that paging stays right across flushes, merges and nodes. */
export async function listPage(view: IndexView, request: PageRequest): Promise<Page> {
  const { after = "", limit, part } = request;
  const locations: Location[] = [];
  let bytes = 0;
  let truncated = false;
  for (const location of inKeyOrder(view, after)) {
    if (part && checksum(Buffer.from(location.key)) % part.count !== part.index) continue;
    bytes += bytesOf(view, location, request);
    truncated = locations.length === limit || bytes > LIMITS.bytesPerRead;
    if (truncated) break;
    locations.push(location);
  }
  return { rows: await fetchRows(view, locations, request), truncated };
}

function* inKeyOrder({ memtable, segments }: IndexView, after: string): Generator<Location> {
  const recent = memtable.rowsInKeyOrder();
  const sources: Iterator<Location, undefined>[] = [
    recent.slice(bisect(recent.length, (i) => compareKeys(recent[i]!.key, after) <= 0)).values(),
    ...segments.map((segment) => liveRowsAfter(segment, after)),
  ];
  const heads = sources.map((source) => source.next().value);
  for (;;) {
    let least = -1;
    for (const [i, head] of heads.entries()) {
      if (head && (least < 0 || compareKeys(head.key, heads[least]!.key) < 0)) least = i;
    }
    if (least < 0) return;
    yield heads[least]!;
    heads[least] = sources[least]!.next().value;
  }
}

function* liveRowsAfter(segment: Segment, after: string): Generator<Location, undefined> {
  for (const row of segment.keys.order.subarray(segment.keys.rankAfter(after))) {
    if (hasRow(segment.live.bitmap, row)) yield { key: segment.keys.keyOf(row), segment, row };
  }
}

function bytesOf(view: IndexView, location: Location, projection: Projection): number {
  const vectorBytes = projection.vector ? view.root.definition.dimension * 4 : 0;
  if (!projection.metadata) return vectorBytes;
  return (
    vectorBytes +
    (location instanceof MemtableRow
      ? location.metadataJson.length
      : location.segment.metadata.rangeOf(location.row).length)
  );
}

/**
 * Reads the projected parts of rows, in at most one round trip. A memtable row's vector is gone after a flush, so ask
 * for vectors only before the first `await` on the view.
 */
export async function fetchRows(
  view: IndexView,
  locations: readonly Location[],
  projection: Projection,
): Promise<Row[]> {
  const bytes = locations.reduce((sum, location) => sum + bytesOf(view, location, projection), 0);
  if (bytes > LIMITS.bytesPerRead) {
    throw new SeracError(
      "invalid",
      `the answer would hold ${bytes} bytes; the limit is ${LIMITS.bytesPerRead}, so ask for fewer rows`,
    );
  }
  const waiting = new Map<Segment, { row: number; out: Row; needsMetadata: boolean }[]>();
  const rows = locations.map((location) => {
    const out: Row = { key: location.key };
    if (location instanceof MemtableRow) {
      if (projection.vector) out.vector = view.memtable.vectorOf(location);
      if (projection.metadata) setMetadata(out, location.metadataJson);
      return out;
    }
    const { segment, row } = location;
    const json = projection.metadata ? segment.metadata.tryRead(row) : "";
    if (json !== undefined) setMetadata(out, json);
    if (json === undefined || projection.vector) {
      if (!waiting.has(segment)) waiting.set(segment, []);
      waiting.get(segment)!.push({ row, out, needsMetadata: json === undefined });
    }
    return out;
  });
  if (waiting.size === 0) return rows;

  await Promise.all(
    Array.from(waiting, async ([segment, wanted]) => {
      wanted.sort((a, b) => a.row - b.row);
      const bare = wanted.filter((each) => each.needsMetadata);
      const [vectors, texts] = await Promise.all([
        projection.vector ? segment.vectors.read(wanted.map((each) => each.row)) : [],
        segment.metadata.read(bare.map((each) => each.row)),
      ]);
      vectors.forEach((vector, i) => (wanted[i]!.out.vector = new Float32Array(new Uint8Array(vector).buffer)));
      texts.forEach((json, i) => setMetadata(bare[i]!.out, json));
    }),
  );
  return rows;
}

function setMetadata(row: Row, json: string): void {
  if (json !== "") row.metadata = parseMetadata(json);
}
