// Where a hit or a passage lies in its source, and how an address says so.
import type { QueryHit } from "../../engine/operations.js";
import type { Passage } from "../../rag/passage.js";
import type { IndexName } from "../../vectors/root.js";
import { indexLink } from "../routing/links.js";

export type Place = Pick<
  Passage,
  "source" | "origin" | "version" | "title" | "heading" | "page" | "startOffset" | "endOffset"
>;

/** The fields by which Serac keeps track of a chunk. They tell a reader little. */
export const BOOKKEEPING_FIELDS = new Set(
  "origin version content_hash size modified indexed_at model chunking chunk chunk_count start_offset end_offset page heading title".split(
    " ",
  ),
);

const stringIn = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const numberIn = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);

export function placeOfHit({ key, text = "", metadata }: QueryHit): Place {
  const [origin, source, title] = [metadata.origin, metadata.source, metadata.title].map(stringIn);
  const [startOffset, endOffset, page] = [metadata.start_offset, metadata.end_offset, metadata.page].map(numberIn);
  if (
    source === undefined ||
    startOffset === undefined ||
    endOffset === undefined ||
    !key.startsWith(`${origin}/${source}#`)
  ) {
    return { source: key, title, startOffset: 0, endOffset: text.length };
  }
  return {
    source,
    origin,
    title,
    page,
    startOffset,
    endOffset,
    version: stringIn(metadata.version),
    heading: stringIn(metadata.heading),
  };
}

export function sourceLink(name: IndexName, place: Place, asOf: string | undefined): string {
  const { source, origin, version, startOffset: start, endOffset: end } = place;
  return indexLink(name, "source", { source, origin, version, start, end, asOf });
}

export function placeIn(params: URLSearchParams): Place {
  return {
    source: params.get("source") ?? "",
    origin: params.get("origin") ?? undefined,
    version: params.get("version") ?? undefined,
    startOffset: offsetIn(params, "start") ?? 0,
    endOffset: offsetIn(params, "end") ?? 0,
  };
}

export function offsetIn(params: URLSearchParams, name: string): number | undefined {
  const digits = params.get(name) ?? "";
  return /^\d{1,15}$/.test(digits) ? Number(digits) : undefined;
}
