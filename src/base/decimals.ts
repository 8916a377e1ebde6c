// Exact decimal numbers, as integers that count units of 10^-scale.
import { floorDivide } from "./integers.js";

const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;
const MAX_LENGTH = 400;

export interface Scaled {
  /** Rounded down. */
  readonly units: bigint;
  readonly isExact: boolean;
}

/** Reads a number such as `-12.5` or `1e3`. */
export function parseDecimal(text: string, scale: number): Scaled | undefined {
  const [, sign, whole = "", fraction = "", exponent = "0"] = (text.length <= MAX_LENGTH && DECIMAL.exec(text)) || [];
  if (whole + fraction === "") return undefined;
  const digits = BigInt(whole + fraction) * (sign === "-" ? -1n : 1n);
  const shift = scale - fraction.length + Number(exponent);
  const factor = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return { units: digits * factor, isExact: true };
  return { units: floorDivide(digits, factor), isExact: digits % factor === 0n };
}

/** With exactly `scale` digits after the point. */
export function formatDecimal(units: bigint, scale: number): string {
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return units < 0n ? `-${text}` : text;
}
