// A document's text, put together from its chunks: the index may be all that the server has of it.
import { Overdue } from "../base/deadline.js";
import { hasCode, quote, refuse, SeracError } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { withoutAbsent } from "../base/without-absent.js";
import { narrowSelector } from "../query/narrow-selector.js";
import { parseSelector } from "../query/selector.js";
import { endOf, type Excerpt, stitch } from "../rag/excerpt.js";
import { isInsidePair } from "../text/boundaries.js";
import { checkCount } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import type { Engine } from "./engine.js";
import { excerptsOf } from "./rag-excerpts.js";
import type { SourceReply, SourceRequest } from "./rag-operations.js";

const DEFAULT_CHARACTERS = 20_000;
const PAGE_ROWS = 1000;

/** Lists the rows that pass both the caller's condition and this one. Without `most`, all of them. */
type Select = (condition: string, values: JsonObject, most?: number) => Promise<Excerpt[]>;

interface Stretch {
  readonly start: number;
  readonly end: number;
}

export async function readSource(engine: Engine, request: SourceRequest): Promise<SourceReply> {
  const { source, origin, startOffset: start = 0, maxCharacters = DEFAULT_CHARACTERS } = request;
  checkCount('"maxCharacters"', maxCharacters, LIMITS.sourceCharacters);
  if (!Number.isSafeInteger(start + maxCharacters) || start < 0)
    refuse(`"startOffset" must be a whole number from 0 up, not ${start}`);
  const stretch = { start, end: start + maxCharacters };
  const select = selectFor(engine, request);

  const [row] = await select("_key = :serac_key", { serac_key: source }, 1);
  if (row && row.origin === undefined && origin === undefined)
    return replyOf(row, [row], stretch, endOf(row) > stretch.end);
  const name = origin === undefined && row ? row : { source, origin };
  // An index of other rows may have no such fields, or have them with other types.
  const reply = await readChunks(select, name, stretch).catch((error: unknown) => {
    if (row || !hasCode(error, "invalid") || error instanceof Overdue) throw error;
  });
  if (reply) return reply;
  throw new SeracError("not_found", `index ${quote(request.index)} has no text of ${quote(source)}`);
}

function selectFor(engine: Engine, { bucket, index, asOf, where, params, filter }: SourceRequest): Select {
  // Once it is known to be a whole condition, it cannot reach out of its brackets.
  if (where !== undefined) parseSelector({ where, params });
  return async (condition, values, most) => {
    const request = { bucket, index, asOf, ...narrowSelector({ where, params, filter }, condition, values) };
    const excerpts: Excerpt[] = [];
    let cursor: string | undefined;
    do {
      const { reply, root } = await engine.queryWithRoot({ ...request, topK: most ?? PAGE_ROWS, cursor });
      excerpts.push(...excerptsOf(reply.hits, root));
      cursor = reply.nextCursor;
    } while (cursor !== undefined && most === undefined);
    return excerpts;
  };
}

async function readChunks(
  select: Select,
  { source, origin }: Pick<SourceRequest, "source" | "origin">,
  stretch: Stretch,
): Promise<SourceReply | undefined> {
  const ofDocument =
    origin === undefined ? "source = :serac_source" : "source = :serac_source AND origin = :serac_origin";
  const values = {
    serac_source: source,
    serac_origin: origin ?? null,
    serac_start: stretch.start,
    serac_end: stretch.end,
  };
  const chunks = async (condition: string, most?: number): Promise<Excerpt[]> =>
    (await select(`${ofDocument} AND ${condition}`, values, most)).filter((row) => row.origin !== undefined);

  const [within, later] = await Promise.all([
    chunks("end_offset > :serac_start AND start_offset < :serac_end"),
    chunks("end_offset > :serac_end", 1),
  ]);
  const found = within.length + later.length > 0 ? [...within, ...later] : await chunks("chunk >= 0", 1);
  const other = found.find((row) => row.origin !== found[0]!.origin);
  if (other) {
    const origins = [found[0]!.origin!, other.origin!].map(quote).join(" and ");
    throw new SeracError("conflict", `${origins} each have a document ${quote(source)}; name one as "origin"`);
  }
  return found.length > 0 ? replyOf(found[0]!, within, stretch, later.length > 0) : undefined;
}

/** `any` is a row of the document, and `rows` are those that reach into the stretch. */
function replyOf(any: Excerpt, rows: readonly Excerpt[], { start, end }: Stretch, hasMore: boolean): SourceReply {
  const inOrder = rows.toSorted((a, b) => a.startOffset - b.startOffset);
  const { source, origin, version, title, metadata } = inOrder[0] ?? any;
  const longer = stitch(inOrder, start, end + 1);
  const length = end - start + (isInsidePair(longer, end - start) ? 1 : 0);
  const text = hasMore ? longer.slice(0, length).padEnd(length, "\n") : longer;
  const place = { startOffset: start, endOffset: start + text.length };
  return withoutAbsent({ source, origin, version, title, text, ...place, hasMore, metadata });
}
