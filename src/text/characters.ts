/** What a character does in a text. An unspaced one belongs to a script that does not set its words apart. */
export const Role = { separator: 1, letter: 2, unspaced: 3, mark: 4 } as const;

const UNSPACED_SCRIPTS = "Han Hiragana Katakana Hangul Bopomofo Yi Thai Lao Khmer Myanmar Tai_Le New_Tai_Lue Tai_Tham";
const UNSPACED = new RegExp(`[\\u3006\\u30fc${UNSPACED_SCRIPTS.replace(/(\w+) ?/g, "\\p{Script=$1}")}]`, "u");

/** Filled as code points are met. */
const roles = new Uint8Array(0x110000);

export function roleOf(codePoint: number): number {
  return roles[codePoint] || (roles[codePoint] = findRole(String.fromCodePoint(codePoint)));
}

function findRole(character: string): number {
  if (/[\p{Mn}\p{Mc}]/u.test(character)) return Role.mark;
  if (!/[\p{L}\p{N}]/u.test(character)) return Role.separator;
  return UNSPACED.test(character) ? Role.unspaced : Role.letter;
}

const BEYOND_ASCII = /[\u0080-\uffff]/;
/** Soft hyphens, joiners, variation selectors and the like. A zero-width space does part words. */
const INVISIBLE = /(?!\u200b)\p{Default_Ignorable_Code_Point}/gu;
const MANY_MARKS = /[\p{M}\uff9e\uff9f]{30}/gu;
const HYPHENS = /[\u2010\u2012\u2013\u2212]/g;
const APOSTROPHES = /[\u2019\u02bc]/g;

/** NFKC, with one hyphen and one apostrophe. Case stays, because it parts the words of `getUserById`. */
export function normalize(text: string): string {
  if (!BEYOND_ASCII.test(text)) return text;
  // Normalizing sorts each run of marks in quadratic time, so long runs are broken up, as UAX #15 advises.
  const streamSafe = text.replace(INVISIBLE, "").replace(MANY_MARKS, "$&\u034f");
  return streamSafe.normalize("NFKC").replace(HYPHENS, "-").replace(APOSTROPHES, "'");
}

export function foldCase(word: string): string {
  const lower = word.toLowerCase();
  // The way through upper case unites ß with ss and ı with i.
  return BEYOND_ASCII.test(lower) ? lower.toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize("NFC") : lower;
}

const ACCENTED = /([\p{Script=Latin}\p{Script=Greek}])\p{M}{1,30}/gu;
/** Stress marks, Hebrew and Arabic vowel points, and the Arabic stretching stroke: writers mostly leave them out. */
const OPTIONAL_MARKS = /[\u0300\u0301]|(?=\p{M})[\u0591-\u05c7\u064b-\u0652\u0670]|\u0640/gu;
const PLAIN_LETTERS: Record<string, string> = { æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ħ: "h", ё: "е" };
const SPECIAL_LETTERS = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

/** For a word in lower case. Marks that spell a different word, as those of Indic scripts or of й do, stay. */
export function foldAccents(word: string): string {
  if (!BEYOND_ASCII.test(word)) return word;
  return word
    .normalize("NFD")
    .replace(ACCENTED, "$1")
    .normalize("NFC")
    .replace(OPTIONAL_MARKS, "")
    .replace(SPECIAL_LETTERS, (letter) => PLAIN_LETTERS[letter]!);
}
