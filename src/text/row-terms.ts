import type { Language } from "./language.js";
import { Lexicon } from "./lexicon.js";
import { joinTerms, type Term } from "./term.js";
import {
  MAX_RUN_WORDS,
  NO_PUNCTUATION,
  type Punctuation,
  suffixedTerm,
  tokenize,
  type TokenSink,
} from "./tokenizer.js";
import type { Word } from "./word-cache.js";

export interface TermCounter {
  count(term: Term): void;
}

/** Turns the text of a row into every term that a query may ask for. */
export class RowAnalyser implements TokenSink {
  private readonly lexicon: Lexicon;
  /** The runs of one, two and more words that end at the last word. */
  private readonly runs = new Float64Array(MAX_RUN_WORDS);
  private runCount = 0;
  private length = 0;
  private hasTerms = false;

  constructor(
    language: Language,
    private readonly counter: TermCounter,
  ) {
    this.lexicon = Lexicon.of(language);
  }

  /** Returns the row's length: its words, less stop words, and its unspaced characters. 0 only if it has no term. */
  analyse(text: string): number {
    this.length = 0;
    this.hasTerms = false;
    tokenize(text, this.lexicon, this);
    return this.hasTerms ? Math.max(this.length, 1) : 0;
  }

  word(word: Word, joiner: Punctuation, suffix: Punctuation): void {
    const { counter, runs } = this;
    this.hasTerms = true;
    if (!word.isStopWord) this.length++;
    this.countStems(word);
    for (let i = 0; i < word.parts.length; i++) this.countStems(word.parts[i]!);
    if (word.keepsSpelling) counter.count(word.spelling);
    if (suffix !== NO_PUNCTUATION) counter.count(suffixedTerm(word, suffix));

    this.runCount = joiner === NO_PUNCTUATION ? 1 : Math.min(this.runCount + 1, MAX_RUN_WORDS);
    for (let i = this.runCount - 1; i > 0; i--)
      counter.count((runs[i] = joinTerms(runs[i - 1]!, joiner, word.spelling)));
    runs[0] = word.spelling;
  }

  character(character: Term, bigram: Term | undefined): void {
    this.hasTerms = true;
    this.length++;
    this.counter.count(character);
    if (bigram !== undefined) this.counter.count(bigram);
  }

  private countStems(word: Word): void {
    this.counter.count(word.stem);
    if (word.plainStem !== undefined) this.counter.count(word.plainStem);
  }
}
