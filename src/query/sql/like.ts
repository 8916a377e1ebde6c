// LIKE and ILIKE. A pattern is cut at each % into pieces, and each piece is matched at the first place where it fits.
// No later piece can gain from another choice, so nothing is tried twice.
import { quote } from "../../base/errors.js";
import { ANY_TERM, type Condition, oneOf } from "../predicate.js";
import { refuse } from "./fault.js";

/** Literal texts, between which lies one `_` each. */
type Piece = string[];

/** Searching for a piece with a `_` can cost its length at every place in the text. */
const MAX_SEARCHED_LENGTH = 256;
const CASELESS_START = /^[ -@[-`{-~]*/;

/** `escape` is one character, or empty for none. */
export function compileLike(pattern: string, escape: string, ignoresCase: boolean, at: number): Condition {
  if (!pattern.isWellFormed()) refuse(at, "the pattern is not valid Unicode");
  const written = cut(pattern, escape, at);
  const pieces = ignoresCase ? written.map((piece) => piece.map(foldCase)) : written;
  const head = pieces[0]!;
  const tail = pieces.length > 1 ? pieces.at(-1)! : undefined;
  const middle = pieces.slice(1, -1).filter((piece) => !isEmpty(piece));
  if (middle.some((piece) => piece.length > 1 && lengthOf(piece) > MAX_SEARCHED_LENGTH))
    refuse(at, `a part of a pattern that holds _ and lies between two % may have ${MAX_SEARCHED_LENGTH} characters`);

  const prefix = ignoresCase ? CASELESS_START.exec(head[0]!)![0] : head[0]!;
  if (head.length === 1 && head[0] === prefix && middle.length === 0) {
    if (!tail) return oneOf([prefix]);
    if (isEmpty(tail)) return prefix === "" ? ANY_TERM : { kind: "pattern", prefix };
  }
  const tailLength = tail ? lengthOf(tail) : 0;
  const matches = (given: string): boolean => {
    const text = ignoresCase ? foldCase(given) : given;
    let offset = matchAt(head, text, 0);
    if (!tail) return offset === text.length;
    for (let i = 0; i < middle.length && offset >= 0; i++) offset = search(middle[i]!, text, offset);
    if (offset < 0) return false;
    let start = text.length;
    for (let left = tailLength; left > 0 && start >= offset; left--) start -= widthAt(text, start - 2);
    return start >= offset && matchAt(tail, text, start) === text.length;
  };
  return { kind: "pattern", prefix, matches, source: JSON.stringify([pattern, escape, ignoresCase]) };
}

function cut(pattern: string, escape: string, at: number): Piece[] {
  const pieces: Piece[] = [[""]];
  let isEscaped = false;
  for (const character of pattern) {
    const piece = pieces.at(-1)!;
    if (isEscaped || (character !== escape && character !== "%" && character !== "_"))
      piece[piece.length - 1] += character;
    else if (character !== escape && character === "%") pieces.push([""]);
    else if (character !== escape) piece.push("");
    isEscaped = !isEscaped && character === escape;
  }
  if (isEscaped) refuse(at, `the pattern ends with its escape character ${quote(escape)}; write that twice`);
  return pieces;
}

/** Character by character. `toLowerCase` alone would lengthen İ, and choose Σ's form by its place in the word. */
function foldCase(text: string): string {
  return text.replace(/[İΣ]/g, (letter) => (letter === "İ" ? "i" : "σ")).toLowerCase();
}

function isEmpty(piece: Piece): boolean {
  return piece.length === 1 && piece[0] === "";
}

/** In code points. */
function lengthOf(piece: Piece): number {
  return piece.reduce((sum, literal) => sum + [...literal].length, piece.length - 1);
}

function widthAt(text: string, offset: number): number {
  return (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
}

/** The offset after the piece, or -1. */
function matchAt(piece: Piece, text: string, start: number): number {
  let offset = start;
  for (let i = 0; i < piece.length; i++) {
    if (i > 0) offset += widthAt(text, offset);
    if (offset > text.length || !text.startsWith(piece[i]!, offset)) return -1;
    offset += piece[i]!.length;
  }
  return offset;
}

/** The offset after the piece's first occurrence, or -1. */
function search(piece: Piece, text: string, from: number): number {
  for (let start = from; start < text.length; start += widthAt(text, start)) {
    if ((start = text.indexOf(piece[0]!, start)) < 0) break;
    const end = matchAt(piece, text, start);
    if (end >= 0) return end;
  }
  return -1;
}
