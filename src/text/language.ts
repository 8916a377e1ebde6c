import { stem as english } from "porter2";
import { quote, SeracError } from "../base/errors.js";
import { lazyLibrary } from "../base/lazy.js";

/** One of LANGUAGES. */
export type Language = string;

/** Stored terms depend on these rules: a change to one, or to a stemmer's version, needs a new TEXT_FORMAT_VERSION. */
export interface LanguageRules {
  readonly stem?: (word: string) => string;
  /** The stemmer recognises endings by their accents. */
  readonly stemsAccents?: boolean;
  readonly stopWords?: ReadonlySet<string>;
  readonly dropsPossessives?: boolean;
}

/** The 33 words that Lucene's English analysis leaves out. */
const ENGLISH_STOP_WORDS = new Set(
  [
    "a an the this that these such no not",
    "and but or if then as there it they their",
    "at by for in into of on to with",
    "are be is was will",
  ].flatMap((words) => words.split(" ")),
);

function snowballRules(language: Language): LanguageRules {
  const library = lazyLibrary<{ stemmer(word: string): string }>(`@orama/stemmers/${language}`);
  return { stem: (word) => library().stemmer(word), stemsAccents: true };
}

const RULES = new Map<Language, LanguageRules>([
  ["none", {}],
  ["english", { stem: english, stopWords: ENGLISH_STOP_WORDS, dropsPossessives: true }],
  ["dutch", snowballRules("dutch")],
  ["french", snowballRules("french")],
  ["german", snowballRules("german")],
  ["italian", snowballRules("italian")],
  ["portuguese", snowballRules("portuguese")],
  ["spanish", snowballRules("spanish")],
  // These three need only the bigrams that their scripts get in every language.
  ["chinese", {}],
  ["japanese", {}],
  ["korean", {}],
]);

export const LANGUAGES: readonly Language[] = [...RULES.keys()];
export const DEFAULT_LANGUAGE: Language = "english";

export function isLanguage(name: unknown): boolean {
  return typeof name === "string" && RULES.has(name);
}

export function rulesOf(language: Language): LanguageRules {
  const rules = RULES.get(language);
  if (rules) return rules;
  throw new SeracError("invalid", `language ${quote(language)} is not known; use one of ${LANGUAGES.join(", ")}`);
}
