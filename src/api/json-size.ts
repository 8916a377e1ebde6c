// What a JSON text will cost once it is parsed, found without parsing it. 64 MiB of `{},` become 1.4 GB of objects, and
// of distinct names they hold the event loop for many seconds. The weights follow V8's memory, or its time at about 2 ns
// a byte where that is more.
import { MIB } from "../base/bytes.js";
import { refuse } from "../base/errors.js";
import { endOfString } from "../base/json.js";

export const MAX_JSON_DEPTH = 256;
/** Before or after the point. The exact value of a double has at most 1,074. */
export const MAX_DIGITS = 2000;
/** Of a body that holds rows, keys or vectors; and of any other, whose strings count too, since parsers read them. */
export const MAX_PARSED_BYTES = { bulk: 192 * MIB, other: 8 * MIB } as const;

const WEIGHTS = {
  fraction: 32,
  container: 128,
  longString: 32,
  /** V8 interns the short ones. */
  newShortString: 160,
  /** A name that has not followed the same names before makes a new hidden class. */
  newName: 320,
  /** The class copies the names before it. */
  nameBefore: 12,
  /** A name that begins with a digit, or one of a large object, goes into a dictionary. */
  newEntry: 384,
  entry: 64,
} as const;
type Weights = Readonly<Record<"value" | "longInteger" | "character", number>>;
/** Schemas check each value of the other bodies, and word each that is wrong. A commit may list many snapshots' ids. */
const WEIGHTS_IN: Readonly<Record<keyof typeof MAX_PARSED_BYTES, Weights>> = {
  // `parseJson` may have to mark a long integer.
  bulk: { value: 32, longInteger: 480, character: 0 },
  other: { value: 80, longInteger: 0, character: 2 },
};
const SHORT_STRING = 10;
const HASHED_CHARACTERS = 256;
const NAMES_IN_CLASS = 128;
const LONG_INTEGER_DIGITS = 16;

const [SPACE, QUOTE, COMMA, DOT, ZERO, NINE, COLON] = [0x20, 0x22, 0x2c, 0x2e, 0x30, 0x39, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** The hashes met lately. Each text hashes with its own seed, so the table needs no clearing. */
const seen = new Int32Array(1 << 17);
/** For each open object, the hash and the number of its names so far. An open array has -1 names. */
const [paths, nameCounts] = [new Int32Array(MAX_JSON_DEPTH + 1), new Int32Array(MAX_JSON_DEPTH + 1)];

/** In bytes, beside those of the text. It refuses a body past the limits, and leaves its syntax to the parser. */
export function checkParsedSize(text: string, kind: keyof typeof MAX_PARSED_BYTES): number {
  const maxBytes = MAX_PARSED_BYTES[kind];
  const size = weigh(text, newSeed(), maxBytes, WEIGHTS_IN[kind]);
  if (size <= maxBytes) return size;
  return refuse(
    `the request body has so many values, names or characters that it would take over ${maxBytes} bytes once ` +
      `parsed, which is the limit; send less at once`,
  );
}

/** For a sender that fills a body: gives what each further row adds to its parsed size. */
export function rowWeigher(): (json: string) => number {
  const seed = newSeed();
  return (json) => WEIGHTS_IN.bulk.value + weigh(json, seed, Infinity, WEIGHTS_IN.bulk);
}

function newSeed(): number {
  return (Math.random() * 2 ** 32) | 0;
}

/** Stops soon after `maxBytes`. */
function weigh(text: string, seed: number, maxBytes: number, { value, longInteger, character }: Weights): number {
  let size = 0;
  let depth = 0;
  let isName = false;
  nameCounts[0] = -1;
  for (let at = 0; at < text.length && size <= maxBytes; at++) {
    const code = text.charCodeAt(at);
    if (code <= SPACE) continue;
    if (code === COMMA) {
      size += value;
      isName = nameCounts[depth]! >= 0;
    } else if (code === QUOTE) {
      const end = endOfString(text, at);
      size += isName ? weighName(text, at + 1, end, depth, seed) : weighString(text, at + 1, end, seed);
      size += character * (end - at);
      at = end;
    } else if (code === COLON) {
      isName = false;
    } else if (isDigit(code)) {
      const first = at;
      while (at + 1 < text.length && at - first <= MAX_DIGITS && isDigit(text.charCodeAt(at + 1))) at++;
      const digits = at + 1 - first;
      if (digits > MAX_DIGITS) refuse(`the request body has a number of more than ${MAX_DIGITS} digits`);
      if (first > 0 && text.charCodeAt(first - 1) === DOT) size += WEIGHTS.fraction;
      else if (digits >= LONG_INTEGER_DIGITS) size += longInteger;
    } else if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
      if (++depth > MAX_JSON_DEPTH) refuse(`the request body is nested more than ${MAX_JSON_DEPTH} levels deep`);
      size += value + WEIGHTS.container;
      isName = code === OPEN_OBJECT;
      nameCounts[depth] = isName ? 0 : -1;
      paths[depth] = seed;
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      // The parser goes no further than the end of the first value.
      if (--depth <= 0) break;
    }
  }
  return size;
}

function weighName(text: string, from: number, to: number, depth: number, seed: number): number {
  const isLate = ++nameCounts[depth]! > NAMES_IN_CLASS;
  const hash = (paths[depth] = hashOf(text, from, to, isLate ? seed : paths[depth]!));
  if (isDigit(text.charCodeAt(from))) return WEIGHTS.newEntry;
  if (isNew(hash)) return isLate ? WEIGHTS.newEntry : WEIGHTS.newName + WEIGHTS.nameBefore * nameCounts[depth]!;
  return isLate ? WEIGHTS.entry : 0;
}

function weighString(text: string, from: number, to: number, seed: number): number {
  if (to - from > SHORT_STRING) return WEIGHTS.longString;
  return isNew(hashOf(text, from, to, ~seed)) ? WEIGHTS.newShortString : 0;
}

/** Of a long text, the end alone. */
function hashOf(text: string, from: number, to: number, seed: number): number {
  let hash = seed;
  for (let at = Math.max(from, to - HASHED_CHARACTERS); at <= to; at++) {
    hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** Two slots a hash, so that two names which share one do not keep pushing each other out. */
function isNew(hash: number): boolean {
  const slot = hash & (seen.length - 2);
  if (seen[slot] === hash || seen[slot + 1] === hash) return false;
  seen[slot + 1] = seen[slot]!;
  seen[slot] = hash;
  return true;
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}
