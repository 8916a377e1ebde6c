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
/** A name is left as it is, since its mark would make it a valid one. */
const BIG_INTEGER = /(?<![\d.eE+-])-?[1-9]\d{15,39}(?![\d.eE+-]|\s*:)/y;
const [QUOTE, MINUS, ZERO, NINE] = [0x22, 0x2d, 0x30, 0x39];

/** Like `JSON.parse`, but exact for integers of up to 40 digits. `__proto__` is an ordinary name. */
export function parseJson(text: string): Json {
  const marked = MAY_HOLD_BIG_INTEGER.test(text) ? markBigIntegers(text) : text;
  if (marked.length === text.length) return JSON.parse(text);
  try {
    return restoreBigIntegers(JSON.parse(marked));
  } catch {
    // It fails too, with a message about the text as it was written.
    return JSON.parse(text);
  }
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
export function endOfString(text: string, opening: number): number {
  for (let at = opening; (at = text.indexOf('"', at + 1)) >= 0;) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** The result is valid JSON exactly if `text` is. */
function markBigIntegers(text: string): string {
  let marked = "";
  let copied = 0;
  for (let at = 0, digits = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    digits = code >= ZERO && code <= NINE ? digits + 1 : 0;
    if (code === QUOTE) at = endOfString(text, at);
    if (digits !== 16) continue;
    const start = text.charCodeAt(at - digits) === MINUS ? at - digits : at - digits + 1;
    BIG_INTEGER.lastIndex = start;
    const token = BIG_INTEGER.exec(text)?.[0];
    if (token === undefined || Number.isSafeInteger(Number(token))) continue;
    marked += `${text.slice(copied, start)}"${MARK}${token}"`;
    copied = start + token.length;
  }
  return marked + text.slice(copied);
}

/** Iterative, because the depth of the input has not been checked yet. */
function restoreBigIntegers(value: Json): Json {
  const top = [value];
  const pending: (Json[] | JsonObject)[] = [top];
  const restored = (item: Json): bigint | undefined => {
    if (typeof item === "object" && item !== null) pending.push(item);
    return typeof item === "string" && item.startsWith(MARK) ? BigInt(item.slice(MARK.length)) : undefined;
  };
  for (let holder, big; (holder = pending.pop());) {
    if (Array.isArray(holder)) {
      for (let at = 0; at < holder.length; at++) if ((big = restored(holder[at]!))) holder[at] = big;
    } else {
      for (const name of Object.keys(holder)) if ((big = restored(holder[name]!))) holder[name] = big;
    }
  }
  return top[0]!;
}
