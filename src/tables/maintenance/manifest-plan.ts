import { hasCounts, liveFileCount, type ManifestFile } from "../manifest-list.js";
import { deserializeBound, precedes, type PrimitiveValue } from "../primitive-value.js";
import { MAX_MANIFEST_ENTRIES } from "../revise-manifests.js";
import { boundSpecOf, type TableMetadata } from "../table-metadata.js";

/** While commits keep coming, fewer small manifests than this are left for a later round. */
const SMALL_MANIFESTS = 8;
/** The entries of one rewrite are all in memory. */
const MAX_ENTRIES = 50_000;

interface Span {
  readonly manifest: ManifestFile;
  readonly low: PrimitiveValue;
  readonly high: PrimitiveValue;
}

/** Groups of manifests, each of one spec and content, whose entries are worth sorting into new ones. */
export function planManifestRewrite(
  metadata: TableMetadata,
  manifests: readonly ManifestFile[],
  isQuiet: boolean,
): ManifestFile[][] {
  const kinds = new Map<string, ManifestFile[]>();
  for (const manifest of manifests) {
    if (!hasCounts(manifest) || liveFileCount(manifest) === 0) continue;
    const key = `${manifest.partition_spec_id} ${manifest.content}`;
    if (!kinds.has(key)) kinds.set(key, []);
    kinds.get(key)!.push(manifest);
  }
  let room = MAX_ENTRIES;
  return [...kinds.values()].flatMap((kind) => {
    const group = worthRewriting(metadata, kind, isQuiet).filter((manifest) => {
      const fits = room > 0;
      room -= liveFileCount(manifest);
      return fits;
    });
    return group.length > 1 ? [group] : [];
  });
}

function worthRewriting(metadata: TableMetadata, kind: readonly ManifestFile[], isQuiet: boolean): ManifestFile[] {
  const small = kind.filter((manifest) => liveFileCount(manifest) < MAX_MANIFEST_ENTRIES / 2);
  const full = kind.length - small.length;
  const spans = spansOf(metadata, kind);
  const pile = deepestPile(spans);
  const fullInPile = pile.filter((manifest) => !small.includes(manifest)).length;
  // Sorting them all is paid for by the share of them that came since they were last sorted.
  if (isQuiet ? pile.length > 1 + full / 32 : fullInPile > 2 + full / 8) {
    return [...new Set([...pile, ...small, ...spans.map(({ manifest }) => manifest)])];
  }
  return small.length >= (isQuiet ? 2 : SMALL_MANIFESTS) ? small : [];
}

/** Of the first partition field. A manifest with one value is as narrow as can be, and has none. */
function spansOf(metadata: TableMetadata, kind: readonly ManifestFile[]): Span[] {
  const [type] = boundSpecOf(metadata, kind[0]!.partition_spec_id).types;
  if (type === undefined) return [];
  return kind.flatMap((manifest) => {
    const summary = manifest.partitions?.[0];
    const [low, high] = [summary?.lower_bound, summary?.upper_bound].map((bytes) =>
      bytes ? deserializeBound(type, bytes) : undefined,
    );
    return low !== undefined && high !== undefined && precedes(low, high) ? { manifest, low, high } : [];
  });
}

/** The most manifests whose spans overlap in more than an end. Once they are sorted, no two do. */
function deepestPile(spans: readonly Span[]): ManifestFile[] {
  const order = (a: PrimitiveValue, b: PrimitiveValue): number => Number(precedes(b, a)) - Number(precedes(a, b));
  const lows = spans.map(({ low }) => low).sort(order);
  const highs = spans.map(({ high }) => high).sort(order);
  let deepest = { depth: 0, at: lows[0]! };
  let ended = 0;
  for (const [i, at] of lows.entries()) {
    while (!precedes(at, highs[ended]!)) ended++;
    if (i + 1 - ended > deepest.depth) deepest = { depth: i + 1 - ended, at };
  }
  return spans.flatMap(({ manifest, low, high }) =>
    !precedes(deepest.at, low) && precedes(deepest.at, high) ? manifest : [],
  );
}
