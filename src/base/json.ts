/** A JSON value. Integers that a double cannot hold exactly, such as 64-bit ids, are bigints. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [name: string]: Json;
}

// Big integers cross the native parser and printer as strings behind a mark that no input can guess. A parser
// written in JavaScript would be several times slower on bodies that are mostly vectors.
// The client runs this in browsers, where a page on plain http has no randomUUID.
const MARK = `${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const MAY_HOLD_BIG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;
const NUMBER_OR_QUOTE = /"|-?\d[\d.eE+-]*/g;
const BIG_INTEGER = /^-?[1-9]\d{15,39}$/;

/** Like `JSON.parse`, but exact for integers of up to 40 digits. `__proto__` is an ordinary name. */
export function parseJson(text: string): Json {
  const parsed: Json = JSON.parse(text);
  if (!MAY_HOLD_BIG_INTEGER.test(text)) return parsed;
  const marked = markBigIntegers(text);
  return marked.length === text.length ? parsed : restoreBigIntegers(JSON.parse(marked));
}

/** Like `JSON.stringify`, with bigints written as plain integers. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? MARK + item : item)).replace(
      MARKED,
      "$1",
    );
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** How many values a valid JSON text holds, without parsing it. An empty array or object counts as two. */
export function countValues(text: string): number {
  let values = 1;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === "," || character === "[" || character === "{") values++;
  }
  return values;
}

/** The closing quote is the first that does not follow an odd number of backslashes. */
function endOfString(text: string, opening: number): number {
  for (let at = opening; (at = text.indexOf('"', at + 1)) >= 0;) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** `text` is valid JSON. */
function markBigIntegers(text: string): string {
  let marked = "";
  let copied = 0;
  NUMBER_OR_QUOTE.lastIndex = 0;
  for (let match; (match = NUMBER_OR_QUOTE.exec(text));) {
    const token = match[0];
    if (token === '"') {
      NUMBER_OR_QUOTE.lastIndex = endOfString(text, match.index) + 1;
    } else if (BIG_INTEGER.test(token) && !Number.isSafeInteger(Number(token))) {
      marked += `${text.slice(copied, match.index)}"${MARK}${token}"`;
      copied = match.index + token.length;
    }
  }
  return marked + text.slice(copied);
}

/** Iterative, because the depth of the input has not been checked yet. */
function restoreBigIntegers(value: Json): Json {
  const top = { value };
  const pending: JsonObject[] = [top];
  for (let holder; (holder = pending.pop());) {
    for (const [name, item] of Object.entries(holder)) {
      if (typeof item === "string" && item.startsWith(MARK)) holder[name] = BigInt(item.slice(MARK.length));
      // An array is read and written by name like any object.
      else if (typeof item === "object" && item !== null) pending.push(item as JsonObject);
    }
  }
  return top.value;
}
