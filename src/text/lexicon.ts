import { foldAccents, foldCase } from "./characters.js";
import { type Language, type LanguageRules, rulesOf } from "./language.js";
import { TermKind, textTerm } from "./term.js";
import { NO_PARTS, type Word, WordCache } from "./word-cache.js";

/** A longer word is a hash or a blob: it is neither stemmed nor split. */
const MAX_WORD_LENGTH = 64;
/** More changes of case than this are base64, not a name. */
const MAX_PARTS = 10;

/** Parts get|User, HTTP|Server and sha256|Sum, but not URLs. */
const CASE_CHANGE = /(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\p{N}])(?=\p{Lu}\p{Ll}{2})/u;
const INNER_CAPITAL = /.\p{Lu}/u;
const DIGIT = /\p{N}/u;

/** Analyses the words of one language, and remembers recent ones, since most words of a text have been met before. */
export class Lexicon {
  private static readonly byLanguage = new Map<Language, Lexicon>();
  private readonly recent = new WordCache();

  private constructor(readonly rules: LanguageRules) {}

  static of(language: Language): Lexicon {
    let lexicon = Lexicon.byLanguage.get(language);
    if (!lexicon) Lexicon.byLanguage.set(language, (lexicon = new Lexicon(rulesOf(language))));
    return lexicon;
  }

  /** `hash` is any 32-bit function of the word's characters. The next call may overwrite the word that is returned. */
  wordAt(text: string, start: number, end: number, hash: number): Word {
    if (end - start > MAX_WORD_LENGTH) return this.analyse(text.slice(start, end), NO_PARTS);
    const known = this.recent.get(text, start, end, hash);
    if (known !== undefined) return known;
    const written = text.slice(start, end);
    const word = this.analyse(written, this.partsOf(written));
    this.recent.set(written, hash, word);
    return word;
  }

  private partsOf(written: string): readonly Word[] {
    if (!INNER_CAPITAL.test(written)) return NO_PARTS;
    const parts = written.split(CASE_CHANGE);
    return parts.length > 1 && parts.length <= MAX_PARTS ? parts.map((part) => this.analyse(part, NO_PARTS)) : NO_PARTS;
  }

  private analyse(written: string, parts: readonly Word[]): Word {
    const { rules } = this;
    const lower = foldCase(written);
    const plain = foldAccents(lower);
    const isStopWord = rules.stopWords?.has(lower) ?? false;
    const hasDigit = DIGIT.test(plain);
    const stemOf = isStopWord || hasDigit || written.length > MAX_WORD_LENGTH ? undefined : rules.stem;
    const plainStem = textTerm(isStopWord ? TermKind.stopWord : TermKind.stem, stemOf ? stemOf(plain) : plain);
    const stem =
      stemOf && rules.stemsAccents && lower !== plain ? textTerm(TermKind.stem, foldAccents(stemOf(lower))) : plainStem;
    return {
      spelling: textTerm(TermKind.spelling, plain),
      stem,
      plainStem: plainStem === stem ? undefined : plainStem,
      isStopWord,
      hasDigit,
      parts,
      keepsSpelling: parts.length > 0 && stemOf !== undefined,
    };
  }
}
