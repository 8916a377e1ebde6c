// Numbers as people write them.
import { toInteger } from "../../base/integers.js";
import type { DecimalMark } from "../options.js";

const patternOf = (mark: string, group: string): RegExp =>
  new RegExp(
    // Thousands, or India's lakhs and crores.
    `^([+\\-−]?)(\\d*|[1-9]\\d{0,2}([${group}'’ \u00a0\u202f])\\d{3}(?:\\3\\d{3})*|[1-9]\\d?(?:${group}\\d\\d)+${group}\\d{3})` +
      `(?:${mark}(\\d+))?([eE][+-]?\\d{1,3})?$`,
  );
const PATTERNS = { point: patternOf("\\.", ","), comma: patternOf(",", "\\.") };
const MAX_LENGTH = 400;
export const SHORT_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/;
export const INFINITY = /^[+-]?inf(?:inity)?$/i;
/** A zip code, a telephone number in two styles, and an IP address. */
const IDENTIFIER = /^[+-]?0\d|^\+\d{7,}$|^\+?\d+(?: \d+)+$|^\d+(?:\.\d+){3}$/;
/** A double keeps any number of this many digits. */
const SURE_DIGITS = 15;

/** The number as JavaScript reads it, with all its digits: "-1234.5" for "−1.234,5". */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const [, sign, whole = "", , fraction, exponent = ""] =
    (text.length <= MAX_LENGTH && PATTERNS[mark].exec(text)) || [];
  if (whole === "" && fraction === undefined) return undefined;
  return `${sign && sign !== "+" ? "-" : ""}${whole.replace(/\D/g, "") || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/** Undoes full-width digits, and accountants' (12) and 12-. */
export function loosened(text: string): string {
  if (text.length > MAX_LENGTH) return text;
  return text
    .replace(/[\uff01-\uff5e]/g, (wide) => wide.normalize("NFKC"))
    .replace(/^\((.+)\)$|^(.+)-$/, (_, bracketed?: string, signed?: string) => `-${bracketed ?? signed}`);
}

export function isInteger(plain: string): boolean {
  return !/[.eE]/.test(plain);
}

export function numberOf(plain: string): number | bigint {
  const whole = plain.length > SURE_DIGITS && /^(-?\d+)(?:\.0+)?$/.exec(plain);
  // JSON has no negative zero.
  return whole ? toInteger(BigInt(whole[1]!)) : Number(plain) + 0;
}

/** Whether reading `text` as the number `plain` loses nothing. */
export function isFaithful(text: string, plain: string): boolean {
  if (IDENTIFIER.test(text)) return false;
  const value = numberOf(plain);
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value;
  const digits = digitsOf(plain);
  if (!Number.isFinite(value) || (value === 0 && digits !== "")) return false;
  if (digits.length <= SURE_DIGITS || digits === digitsOf(String(value))) return true;
  // Some programs print a double with more digits than it needs.
  return digits.length <= 100 && digits === digitsOf(value.toPrecision(digits.length));
}

function digitsOf(plain: string): string {
  return plain.replace(/[eE].*|\D/g, "").replace(/^0+|0+$/g, "");
}
