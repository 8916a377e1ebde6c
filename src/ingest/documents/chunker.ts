import { invariant, refuse } from "../../base/errors.js";
import type { TokenCounter } from "../../models/token-counter.js";
import { isInsidePair } from "../../text/boundaries.js";
import { groupPieces } from "./cuts.js";
import type { Chunk, Chunking, DocumentText } from "./document.js";
import { DOCUMENT_LIMITS } from "./limits.js";
import { CHARACTERS_PER_TOKEN_LIMIT, type Piece, PieceMaker, type Ruler } from "./pieces.js";
import { type Part, sectionsOf, trimmed } from "./sections.js";

/** A section with up to this many characters for each token of a chunk is likely to be one, and is tried whole. */
const LIKELY_TO_FIT = 4;

interface Span {
  readonly start: number;
  readonly end: number;
  readonly heading: string | undefined;
}

interface CountedSpan extends Span {
  readonly tokens: number;
}

/** Stops at one chunk more than `maxChunks`, by which the caller knows that there are too many. */
export function chunkDocument(
  document: DocumentText,
  countTokens: TokenCounter,
  { chunkSize, chunkOverlap }: Chunking,
  maxChunks: number = DOCUMENT_LIMITS.chunks,
): Chunk[] {
  invariant(chunkSize >= 1 && chunkOverlap >= 0, "a chunk has room for a token");
  const { text } = document;
  // At least half of each chunk is new, or the chunks would multiply the text.
  const ruler = { text, countTokens, chunkSize, chunkOverlap: Math.min(chunkOverlap, Math.floor(chunkSize / 2)) };
  const chunks: Chunk[] = [];
  for (const { page, parts } of sectionsOf(document)) {
    for (const { start, end, tokens, heading } of spansOf(ruler, parts)) {
      const place = { ...(page !== undefined && { page }), ...(heading !== undefined && { heading }) };
      if (chunks.push({ text: text.slice(start, end), start, end, tokens, ...place }) > maxChunks) return chunks;
    }
  }
  return chunks;
}

/** The plan adds up the weights of pieces, but tokens need not add up, so each chunk's own text is counted too. */
function* spansOf(ruler: Ruler, parts: readonly Part[]): Generator<CountedSpan> {
  const whole = { start: parts[0]!.start, end: parts.at(-1)!.end, heading: parts.at(-1)!.heading };
  const asOne = whole.end - whole.start <= LIKELY_TO_FIT * ruler.chunkSize && ifItFits(ruler, whole);
  if (asOne) return yield asOne;
  let previous: readonly Piece[] = [];
  let previousStart = -1;
  for (const group of groupPieces(new PieceMaker(ruler).piecesOf(parts), ruler)) {
    const start = overlapStart(ruler, previous, group);
    const overlapping = start !== undefined && start > previousStart && ifItFits(ruler, { ...spanOf(group), start });
    for (const span of overlapping ? [overlapping] : fitted(ruler, group)) {
      previousStart = span.start;
      yield span;
    }
    previous = group;
  }
}

function spanOf(pieces: readonly Piece[]): Span {
  return { start: pieces[0]!.start, end: pieces.at(-1)!.end, heading: pieces.at(-1)!.part.heading };
}

function ifItFits({ text, countTokens, chunkSize }: Ruler, span: Span): CountedSpan | undefined {
  if (span.end - span.start >= CHARACTERS_PER_TOKEN_LIMIT * chunkSize) return undefined;
  const tokens = countTokens(text.slice(span.start, span.end));
  return tokens <= chunkSize ? { ...span, tokens } : undefined;
}

/** Where the part of `previous` that `group` repeats begins: at a sentence or a line if one fits, or else at a word. */
function overlapStart(ruler: Ruler, previous: readonly Piece[], group: readonly Piece[]): number | undefined {
  const { text, countTokens, chunkSize, chunkOverlap } = ruler;
  const last = previous.at(-1);
  const room = Math.min(chunkOverlap, chunkSize - group.reduce((sum, { weight }) => sum + weight, 0));
  if (!last || last.part.kind === "heading" || group[0]!.apart || room <= 0) return undefined;
  let [first, weight] = [previous.length, 0];
  while (first > 0 && previous[first - 1]!.part.kind !== "heading" && weight + previous[first - 1]!.weight <= room) {
    weight += previous[--first]!.weight;
  }
  const tail = previous.slice(first);
  let start = (tail.find(({ opensUnit }) => opensUnit) ?? tail[0])?.start;
  start ??= wordAfter(text, last.end - Math.floor(((last.end - last.start) * room) / last.weight), last.end);
  while (start !== undefined) {
    const tokens = countTokens(text.slice(start, last.end));
    if (tokens <= room) return start;
    start = wordAfter(text, last.end - Math.floor((last.end - start) * Math.min(0.9, room / tokens)), last.end);
  }
  return undefined;
}

/** The start of the first word that follows a blank between `from` and `end`. */
function wordAfter(text: string, from: number, end: number): number | undefined {
  const blank = text.slice(from, end).search(/\s\S/);
  return blank < 0 ? undefined : from + blank + 1;
}

/** Halves a group, at the best cut near its middle, until the halves fit. */
function* fitted(ruler: Ruler, group: readonly Piece[]): Generator<CountedSpan> {
  const span = spanOf(group);
  if (group.length === 1) return yield* halved(ruler, span);
  const counted = ifItFits(ruler, span);
  if (counted) return yield counted;
  const margin = Math.ceil(group.length / 4);
  let best = margin;
  for (let cut = margin; cut <= group.length - margin; cut++) if (group[cut]!.cost < group[best]!.cost) best = cut;
  yield* fitted(ruler, group.slice(0, best));
  yield* fitted(ruler, group.slice(best));
}

/** The last resort, for a piece that has more tokens alone than it had after its gap. */
function* halved(ruler: Ruler, span: Span): Generator<CountedSpan> {
  const counted = ifItFits(ruler, span);
  if (counted) return yield counted;
  const { text, chunkSize } = ruler;
  const half = span.start + Math.ceil((span.end - span.start) / 2);
  const middle = wordAfter(text, half, span.end) ?? (isInsidePair(text, half) ? half + 1 : half);
  const cut = middle < span.end ? middle : half - 1;
  if (cut <= span.start) refuse(`one of its characters has more tokens than the chunkSize of ${chunkSize}; raise that`);
  for (const [start, end] of [trimmed(text, span.start, cut), trimmed(text, cut, span.end)]) {
    yield* halved(ruler, { ...span, start, end });
  }
}
