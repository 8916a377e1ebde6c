import { normalize, Role, roleOf } from "./characters.js";
import type { Lexicon } from "./lexicon.js";
import { joinTerms, type Term, TermKind, textTerm } from "./term.js";
import type { Word } from "./word-cache.js";

/** Up to three ASCII signs, a byte each. */
export type Punctuation = number;

export const NO_PUNCTUATION: Punctuation = 0;

/**
 * A compound is words with only joining punctuation between them, as in `CVE-2024-3094` or a URL. Each run of up to
 * this many of its words is a term, so that an identifier is found within a longer one. Four covers an IPv4 address.
 */
export const MAX_RUN_WORDS = 4;

export interface TokenSink {
  /**
   * `joiner` ties the word to the one before it; `suffix` is the end of `C++` or `C#`. Either may be none.
   * To keep `word`, copy it.
   */
  word(word: Word, joiner: Punctuation, suffix: Punctuation): void;
  /** A character of an unspaced script, with its marks, and its bigram with the one before it if they touch. */
  character(character: Term, bigram: Term | undefined): void;
}

export function suffixedTerm(word: Word, suffix: Punctuation): Term {
  return joinTerms(word.spelling, suffix, 0);
}

const MAX_JOINER_LENGTH = 3;
const JOINS = new Uint8Array(128);
for (const sign of "_-.@:/\\+#&") JOINS[sign.charCodeAt(0)] = 1;

const PLUS = 0x2b;
const SHARP = 0x23;
const APOSTROPHE = 0x27;

/** Reads a text once, from left to right. Texts and queries both come through here, so they agree on every term. */
export function tokenize(original: string, lexicon: Lexicon, sink: TokenSink): void {
  const text = normalize(original);
  let wordEnd = -Infinity;
  let characterEnd = -1;
  let lastCharacter: Term = 0;
  for (let at = 0; at < text.length;) {
    const start = at;
    let point = text.codePointAt(at)!;
    let role = roleOf(point);
    at += point > 0xffff ? 2 : 1;
    if (role === Role.letter) {
      let hash = point;
      for (; at < text.length; at += point > 0xffff ? 2 : 1) {
        point = text.codePointAt(at)!;
        role = roleOf(point);
        if (role !== Role.letter && role !== Role.mark) break;
        hash = (Math.imul(hash, 131) + point) | 0;
      }
      const suffix = point === PLUS || point === SHARP ? suffixAt(text, at) : NO_PUNCTUATION;
      sink.word(lexicon.wordAt(text, start, at, hash), joinerBetween(text, wordEnd, start), suffix);
      wordEnd = at;
      if (point === APOSTROPHE && lexicon.rules.dropsPossessives && isPossessiveAt(text, at)) at += 2;
    } else if (role === Role.unspaced) {
      while (roleAt(text, at) === Role.mark) at += text.codePointAt(at)! > 0xffff ? 2 : 1;
      const character = textTerm(TermKind.character, text, start, at);
      sink.character(character, start === characterEnd ? joinTerms(lastCharacter, 0, character) : undefined);
      lastCharacter = character;
      characterEnd = at;
    }
  }
}

function roleAt(text: string, at: number): number {
  return at < text.length ? roleOf(text.codePointAt(at)!) : Role.separator;
}

function joinerBetween(text: string, start: number, end: number): Punctuation {
  if (end - start > MAX_JOINER_LENGTH) return NO_PUNCTUATION;
  let joiner = NO_PUNCTUATION;
  for (let at = start; at < end; at++) {
    const sign = text.charCodeAt(at);
    if (sign >= JOINS.length || JOINS[sign] === 0) return NO_PUNCTUATION;
    joiner = (joiner << 8) | sign;
  }
  return joiner;
}

/** `C++17` has a suffix; `a+b` and `page#top` have none. */
function suffixAt(text: string, at: number): Punctuation {
  if (text.startsWith("++", at)) return (PLUS << 8) | PLUS;
  return roleAt(text, at + 1) === Role.letter ? NO_PUNCTUATION : text.charCodeAt(at);
}

function isPossessiveAt(text: string, at: number): boolean {
  return (text[at + 1] === "s" || text[at + 1] === "S") && roleAt(text, at + 2) !== Role.letter;
}
