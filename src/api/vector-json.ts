// Parses a body that is mostly vectors: they are lifted out of its bytes, the little that is left goes to the JSON
// parser, and they are put back. So that parser alone judges the body's structure, and words every error.
import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { MIB } from "../base/bytes.js";
import { isJsonObject, type Json, parseJson } from "../base/json.js";
import { Pacer } from "../base/pacer.js";
import { LIMITS } from "../vectors/limits.js";
import { readFloatArray, skipSpace } from "./float-arrays.js";

/** In a path, it stands for every item of an array. */
export const EACH = "*";

/** With a number after it, it stands in for a vector. No input can guess it. */
const MARK = `${randomUUID()}:`;
const [COLON, OPEN] = [0x3a, 0x5b];
const BYTES_PER_MICROSECOND = 400;
const JOINED_BYTES_PER_MICROSECOND = 1500;
/** What it takes to check a row and encode it for the log, which follows at once. */
const MICROSECONDS_PER_ROW = 10;
/** The name may also stand in a row's metadata. Past this many, what is left goes to the parser as it is. */
const MAX_NAMES = 4 * LIMITS.rowsPerWrite;
/** An invalid body up to this size is parsed again, whole, for an error that quotes it. */
const MAX_REPARSED_BYTES = 4 * MIB;

export class VectorJson {
  private readonly path: readonly string[];
  private readonly name: Buffer;

  /** `path` leads from the body to its vectors. */
  constructor(...path: string[]) {
    this.path = path;
    this.name = Buffer.from(`"${path.at(-1)}"`);
  }

  /**
   * What `parseJson` gives, but with a Float32Array for each vector that the engine could take. Undefined if there is
   * none, or if the body is invalid or so unusual that it must be parsed whole. `parseText` stands in for `parseJson`.
   */
  async parse(bytes: Buffer, parseText: (text: string) => Json = parseJson): Promise<unknown> {
    const vectors: Float32Array[] = [];
    const pacer = new Pacer();
    // Joining the body's chunks was work of this turn too.
    pacer.spend(bytes.length / JOINED_BYTES_PER_MICROSECOND);
    let rest = "";
    let copied = 0;
    /** Where each mark ends in `rest`, and its vector in the body. */
    const ends: [inRest: number, inBody: number][] = [];
    for (let at = 0, names = 0, found; names++ < MAX_NAMES && (found = bytes.indexOf(this.name, at)) >= 0;) {
      const from = at;
      // If the body is valid, the name's second quote ends a string, so what follows a colon is a value.
      at = skipSpace(bytes, found + this.name.length);
      const open = bytes[at] === COLON ? skipSpace(bytes, at + 1) : -1;
      const array = open >= 0 && bytes[open] === OPEN ? readFloatArray(bytes, open + 1) : undefined;
      if (array) {
        const before = textOf(bytes, copied, open);
        if (before === undefined) return undefined;
        rest += `${before}"${MARK}${vectors.push(array.floats) - 1}"`;
        at = copied = array.end;
        if (bytes.length > MAX_REPARSED_BYTES) ends.push([rest.length, copied]);
      }
      if (pacer.spend(1 + (at - from) / BYTES_PER_MICROSECOND)) await pacer.rest();
    }
    const last = vectors.length > 0 ? textOf(bytes, copied, bytes.length) : undefined;
    if (last === undefined) return undefined;

    let body: unknown;
    try {
      body = parseText(rest + last);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      if (bytes.length > MAX_REPARSED_BYTES) throw inBodyTerms(error, ends);
      return undefined;
    }
    if (pacer.spend(vectors.length * MICROSECONDS_PER_ROW)) await pacer.rest();
    // One that is not on the path was no vector, but a field of the metadata, say, whose digits all count.
    return this.putBack(body, 0, vectors) === vectors.length ? body : undefined;
  }

  /** Returns how many it found. */
  private putBack(holder: unknown, depth: number, vectors: readonly Float32Array[]): number {
    const step = this.path[depth]!;
    if (step === EACH) {
      let count = 0;
      if (Array.isArray(holder)) for (const item of holder) count += this.putBack(item, depth + 1, vectors);
      return count;
    }
    if (!isJsonObject(holder)) return 0;
    const value = holder[step];
    if (depth < this.path.length - 1) return this.putBack(value, depth + 1, vectors);
    if (typeof value !== "string" || !value.startsWith(MARK)) return 0;
    (holder as Record<string, unknown>)[step] = vectors[Number(value.slice(MARK.length))];
    return 1;
  }
}

/** The parser's message has either a position in what was left of the body, or a quotation that may show a mark. */
function inBodyTerms({ message }: SyntaxError, ends: readonly (readonly [number, number])[]): SyntaxError {
  const moved = message.replace(/(?<=at position )\d+.*/s, (text) => {
    const position = Number.parseInt(text);
    const [inRest, inBody] = ends.findLast(([end]) => end <= position) ?? [0, 0];
    return String(inBody + position - inRest);
  });
  return new SyntaxError(moved.replace(/, (?:\.\.\.)?".*is not valid JSON$/s, ""));
}

/** Undefined if the bytes are not UTF-8. Decoding them hides that behind U+FFFD, which valid text seldom has. */
function textOf(bytes: Buffer, from: number, to: number): string | undefined {
  const text = bytes.toString("utf8", from, to);
  return !text.includes("\uFFFD") || isUtf8(bytes.subarray(from, to)) ? text : undefined;
}
