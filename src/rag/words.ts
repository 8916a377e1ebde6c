import type { Language } from "../text/language.js";
import { Lexicon } from "../text/lexicon.js";
import type { Term } from "../text/term.js";
import { tokenize } from "../text/tokenizer.js";

/** The words that make an English question of its subject. */
const ASKING =
  /\b(?:(?:what|who|where|when|how)['’]s|what|which|who|why|how|when|where|do|does|did|were|can|i|me|about|means?|tell|explain|define|happened)\b/gi;

export interface Words {
  /** Stemmed, without stop words. */
  readonly all: ReadonlySet<Term>;
  /** Those of them that have a digit. */
  readonly numbers: ReadonlySet<Term>;
}

/** What a text says, as keyword search reads it. */
export function wordsOf(text: string, language: Language): Words {
  const all = new Set<Term>();
  const numbers = new Set<Term>();
  // So that 1,200 is 1200.
  tokenize(text.replace(/(?<=\d),(?=\d{3}\b)/g, ""), Lexicon.of(language), {
    word({ stem, isStopWord, hasDigit }) {
      if (!isStopWord) all.add(stem);
      if (hasDigit) numbers.add(stem);
    },
    character: (_, bigram) => void (bigram !== undefined && all.add(bigram)),
  });
  return { all, numbers };
}

/** What a question is about: "nDCG", for "What does nDCG mean?" */
export function subjectOf(question: string, language: Language): ReadonlySet<Term> {
  return wordsOf(question.replace(ASKING, " "), language).all;
}

/** The share of `terms` that at least one of the texts has; 0 if there are no terms. */
export function shareIn(terms: ReadonlySet<Term>, ...texts: readonly Words[]): number {
  let found = 0;
  for (const term of terms) if (texts.some(({ all }) => all.has(term))) found++;
  return found / Math.max(1, terms.size);
}
