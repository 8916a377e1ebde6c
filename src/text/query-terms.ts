import type { Language } from "./language.js";
import { Lexicon } from "./lexicon.js";
import { joinTerms, type Term } from "./term.js";
import { MAX_RUN_WORDS, NO_PUNCTUATION, type Punctuation, suffixedTerm, tokenize } from "./tokenizer.js";
import type { Word } from "./word-cache.js";

export const MAX_QUERY_TERMS = 1024;
/** In UTF-16 units. It bounds the analysis, which takes one turn of the event loop. */
export const MAX_QUERY_LENGTH = 8192;
/** A longer compound is taken as several, so that one alone always fits in MAX_QUERY_TERMS. */
const MAX_COMPOUND_WORDS = 32;
const PROSE_JOINERS = ["-", "/"].map((sign) => sign.charCodeAt(0));

const ASCII_RUN = /[a-z\d][\w.@:/\\+#&-]{3,200}[a-z\d]/gi;
/** `ERR_CONN`, `a@b.c`, `INC4802`, `CVE-2024`, `10.0.0.1`, `480021` and `getUserById`; not `100mb`, `10:30` or `long-term`. */
const CODE = /[_@]|^[a-zA-Z].*\d|\d\D+\d+\D+\d|\d{6}|[a-z][A-Z][a-z]+[A-Z]/;

/** Something that a query asks for: a word, a bigram, or an identifier with the parts that it is made of. */
export interface Clause {
  /** A row holds the clause if it has all of these. Only a compound longer than a stored run has several. */
  readonly terms: readonly Term[];
  /** Equal for clauses with equal terms. */
  readonly id: Term;
  readonly parts: readonly Clause[];
  readonly boost: number;
}

export interface TextQuery {
  /** A repeated word is here as often as it was written. */
  readonly clauses: readonly Clause[];
  /** The terms of each distinct clause or part, by its id. */
  readonly termsById: ReadonlyMap<Term, readonly Term[]>;
  /** The ids of the clauses that are written as only a code or a name from a program is. */
  readonly codes: ReadonlySet<Term>;
  readonly isCut: boolean;
}

interface Link {
  readonly word: Word;
  readonly joiner: Punctuation;
  readonly suffix: Punctuation;
}

/** A compound of one or more words, or a term of an unspaced script. */
type Token = Link[] | Term;

export function analyseQuery(query: string, language: Language): TextQuery {
  const text = query.slice(0, MAX_QUERY_LENGTH);
  const codes = findCodes(text, language);
  const tokens = readTokens(text, language);
  const telling = tokens.filter((token) => typeof token === "number" || token.length > 1 || isTelling(token[0]!));
  const wanted = telling.length > 0 ? telling : tokens;

  const clauses: Clause[] = [];
  const termsById = new Map<Term, readonly Term[]>();
  let room = MAX_QUERY_TERMS;
  for (const token of wanted) {
    for (const clause of typeof token === "number"
      ? [clauseOf([token])]
      : compoundClauses(token, wanted.length === 1)) {
      const added = new Map<Term, readonly Term[]>();
      collectNew(clause, termsById, added);
      for (const terms of added.values()) room -= terms.length;
      if (room < 0) return { clauses, termsById, codes, isCut: true };
      for (const [id, terms] of added) termsById.set(id, terms);
      clauses.push(clause);
    }
  }
  return { clauses, termsById, codes, isCut: query.length > MAX_QUERY_LENGTH };
}

function findCodes(query: string, language: Language): Set<Term> {
  const written = (query.match(ASCII_RUN) ?? []).filter((run) => CODE.test(run));
  const tokens = readTokens(written.join(" "), language);
  return new Set(
    tokens.flatMap((token) => (Array.isArray(token) ? compoundClauses(token, false).map(({ id }) => id) : [])),
  );
}

function readTokens(query: string, language: Language): Token[] {
  const tokens: Token[] = [];
  let isLoneCharacter = false;
  tokenize(query, Lexicon.of(language), {
    word(word, joiner, suffix) {
      const last = tokens.at(-1);
      const link = { word: { ...word }, joiner, suffix };
      if (joiner !== NO_PUNCTUATION && Array.isArray(last) && last.length < MAX_COMPOUND_WORDS) last.push(link);
      else tokens.push([link]);
    },
    character(character, bigram) {
      // A character is asked for by itself only if it is in no bigram.
      if (bigram !== undefined && isLoneCharacter) tokens.pop();
      tokens.push(bigram ?? character);
      isLoneCharacter = bigram === undefined;
    },
  });
  return tokens;
}

function isTelling({ word, suffix }: Link): boolean {
  return !word.isStopWord || suffix !== NO_PUNCTUATION;
}

function compoundClauses(links: readonly Link[], isWholeQuery: boolean): Clause[] {
  if (links.length === 1) return linkClauses(links[0]!);
  const parts = (links.some(isTelling) ? links.filter(isTelling) : links).flatMap(linkClauses);
  // Within a sentence, "long-term" is no identifier: a row that says "long term" is nearly as good.
  const isProse = links.every(({ word, joiner }, i) => !word.hasDigit && (i === 0 || PROSE_JOINERS.includes(joiner)));
  return isProse && !isWholeQuery ? [...parts, clauseOf(runsOf(links), [], 0.5)] : [clauseOf(runsOf(links), parts)];
}

/** The longest stored runs that cover a compound, overlapping. */
function runsOf(links: readonly Link[]): Term[] {
  const size = Math.min(links.length, MAX_RUN_WORDS);
  return Array.from({ length: links.length - size + 1 }, (_, first) =>
    links
      .slice(first + 1, first + size)
      .reduce((run, { word, joiner }) => joinTerms(run, joiner, word.spelling), links[first]!.word.spelling),
  );
}

function linkClauses({ word, suffix }: Link): Clause[] {
  return suffix === NO_PUNCTUATION ? wordClauses(word) : [clauseOf([suffixedTerm(word, suffix)], wordClauses(word))];
}

function wordClauses(word: Word): Clause[] {
  const parts = word.parts.filter((part) => !part.isStopWord).flatMap(wordClauses);
  const stems =
    word.plainStem === undefined
      ? [clauseOf([word.stem], parts)]
      : [clauseOf([word.stem], parts, 0.5), clauseOf([word.plainStem], [], 0.5)];
  return word.keepsSpelling ? [clauseOf([word.spelling], stems)] : stems;
}

function clauseOf(terms: readonly Term[], parts: readonly Clause[] = [], boost = 1): Clause {
  return { terms, id: terms.reduce((id, term) => joinTerms(id, -1, term)), parts, boost };
}

function collectNew(clause: Clause, known: TextQuery["termsById"], added: Map<Term, readonly Term[]>): void {
  if (!known.has(clause.id)) added.set(clause.id, clause.terms);
  for (const part of clause.parts) collectNew(part, known, added);
}
