import { MIB } from "../base/bytes.js";
import { SeracError } from "../base/errors.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import { hasRow } from "./bitmap.js";
import { parseMetadata } from "./columns.js";
import type { IndexView, SegmentView } from "./index-view.js";
import { inItsTurn } from "./large-reads.js";
import { LIMITS } from "./limits.js";
import { MemtableRow, type PageRows, rowsOf } from "./memtable-page.js";
import type { Projection, Row } from "./row.js";
import type { RowSet } from "./segment/live-rows.js";
import type { Segment } from "./segment/segment.js";

const BATCH_ROWS = 4096;
const BATCH_BYTES = 8 * MIB;

export interface SegmentRow {
  readonly key: string;
  readonly segment: Segment;
  readonly row: number;
}

/** Where a live row is. */
export type Location = MemtableRow | SegmentRow;

/** Some live rows of a view. */
export interface RowChoice {
  readonly recent: readonly PageRows[];
  readonly segments: readonly { readonly segment: Segment; readonly rows: RowSet }[];
}

/** What is left of the bytes that one answer may hold. */
export interface Allowance {
  bytes: number;
}

/** The rows that exist, in the order of the keys, each once. */
export async function getRows(view: IndexView, keys: readonly string[], projection: Projection): Promise<Row[]> {
  return fetchRows(view, await locateRows(view, keys), projection);
}

export async function locateRows(view: IndexView, keys: readonly string[]): Promise<Location[]> {
  const distinct = [...new Set(keys)];
  const recent = distinct.map((key) => view.memtable.find(key));
  const segments = await view.openAll();
  return distinct.flatMap((key, i) => recent[i] ?? findInSegments(segments, key) ?? []);
}

/** Finds rows one at a time, with no request. */
export async function locatorOf(view: IndexView): Promise<(key: string) => Location | undefined> {
  const segments = await view.openAll();
  return (key) => view.memtable.find(key) ?? findInSegments(segments, key);
}

export async function everyRowOf(view: IndexView): Promise<RowChoice> {
  return {
    recent: view.memtable.live,
    segments: (await view.openAll()).map(({ segment, live }) => ({ segment, rows: live })),
  };
}

function findInSegments(segments: readonly SegmentView[], key: string): Location | undefined {
  for (const { segment, live } of segments) {
    const row = segment.keys.find(key);
    if (row >= 0 && hasRow(live.bitmap, row)) return { key, segment, row };
  }
  return undefined;
}

/** Reads any number of rows, a few megabytes at a time. */
export async function* batchesAt(
  view: IndexView,
  locations: Iterable<Location>,
  projection: Projection,
): AsyncGenerator<Row[]> {
  let batch: Location[] = [];
  let bytes = 0;
  for (const location of locations) {
    batch.push(location);
    bytes += bytesOf(view, location, projection);
    if (batch.length < BATCH_ROWS && bytes < BATCH_BYTES) continue;
    view.deadline?.check();
    yield await fetchRows(view, batch, projection);
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield await fetchRows(view, batch, projection);
}

/** In the order in which they are stored. */
export function* locationsOf({ recent, segments }: RowChoice): Generator<Location> {
  for (const { segment, rows } of segments) {
    for (let place = 0; place < segment.rowCount; place++) {
      const row = segment.places.rowAt(place);
      if (hasRow(rows.bitmap, row)) yield { key: segment.keys.keyOf(row), segment, row };
    }
  }
  for (const each of recent) yield* rowsOf(each);
}

export function bytesOf(view: IndexView, location: Location, projection: Projection): number {
  const vectorBytes = projection.vector ? view.root.definition.dimension * 4 : 0;
  if (!projection.metadata) return vectorBytes;
  return (
    vectorBytes +
    (location instanceof MemtableRow
      ? location.metadataJson.length
      : location.segment.metadata.rangeOf(location.row).length)
  );
}

/** Reads the projected parts of rows, in at most one round trip. */
export function fetchRows(
  view: IndexView,
  locations: readonly Location[],
  projection: Projection,
  left: Allowance = { bytes: LIMITS.bytesPerRead },
): MaybePromise<Row[]> {
  const before = left.bytes;
  for (const location of locations) left.bytes -= bytesOf(view, location, projection);
  if (left.bytes < 0) {
    const bytes = LIMITS.bytesPerRead - left.bytes;
    throw new SeracError(
      "invalid",
      `the answer would hold ${bytes} bytes; the limit is ${LIMITS.bytesPerRead}, so ask for fewer rows`,
    );
  }
  return inItsTurn(before - left.bytes, () => readRows(locations, projection));
}

function readRows(locations: readonly Location[], projection: Projection): MaybePromise<Row[]> {
  let waiting: Map<Segment, Wanted[]> | undefined;
  const rows = locations.map((location) => {
    const out: Row = { key: location.key };
    if (location instanceof MemtableRow) {
      if (projection.vector) out.vector = location.page.vectorOf(location).slice();
      if (projection.metadata) setMetadata(out, location.metadataJson);
      return out;
    }
    const { segment, row } = location;
    const json = projection.metadata ? segment.metadata.tryRead(row) : "";
    if (json !== undefined) setMetadata(out, json);
    if (json === undefined || projection.vector) {
      waiting ??= new Map();
      if (!waiting.has(segment)) waiting.set(segment, []);
      waiting.get(segment)!.push({ row, out, needsMetadata: json === undefined });
    }
    return out;
  });
  return waiting ? complete(waiting, projection).then(() => rows) : rows;
}

/** A row with parts that must be waited for. */
interface Wanted {
  readonly row: number;
  readonly out: Row;
  readonly needsMetadata: boolean;
}

async function complete(waiting: ReadonlyMap<Segment, Wanted[]>, projection: Projection): Promise<void> {
  await Promise.all(
    Array.from(waiting, async ([segment, wanted]) => {
      wanted.sort((a, b) => segment.places.placeOf(a.row) - segment.places.placeOf(b.row));
      const bare = wanted.filter((each) => each.needsMetadata);
      const [vectors, texts] = await Promise.all([
        projection.vector ? segment.vectors.read(wanted.map((each) => each.row)) : [],
        segment.metadata.read(bare.map((each) => each.row)),
      ]);
      vectors.forEach((vector, i) => (wanted[i]!.out.vector = new Float32Array(new Uint8Array(vector).buffer)));
      texts.forEach((json, i) => setMetadata(bare[i]!.out, json));
    }),
  );
}

function setMetadata(row: Row, json: string): void {
  if (json !== "") row.metadata = parseMetadata(json);
}
