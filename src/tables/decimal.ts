/** Its values are held as unscaled bigints: 14.20 in a `decimal(9, 2)` is 1420n. */
export type DecimalType = `decimal(${number}, ${number})`;

export const MAX_DECIMAL_PRECISION = 38;

const DECIMAL_TYPE = /^decimal\( *([1-9]\d?) *, *(0|[1-9]\d?) *\)$/;

/** Undefined unless `type` is a valid decimal type. */
export function parseDecimalType(type: string): { precision: number; scale: number } | undefined {
  const match = DECIMAL_TYPE.exec(type);
  if (!match) return undefined;
  const [precision, scale] = [Number(match[1]), Number(match[2])];
  return precision <= MAX_DECIMAL_PRECISION && scale <= precision ? { precision, scale } : undefined;
}

/** Tells a decimal from the other types of a checked schema. */
export function isDecimalType(type: string): type is DecimalType {
  return type.startsWith("decimal");
}

/** The least magnitude that is too large for an unscaled value of the type. */
export function decimalLimitOf(type: DecimalType): bigint {
  return 10n ** BigInt(parseDecimalType(type)!.precision);
}

/** Two's complement, by default in the fewest bytes that hold the value. */
export function toBigEndian(value: bigint, length = bytesNeededFor(value)): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let i = length - 1, rest = value; i >= 0; i--, rest >>= 8n) bytes[i] = Number(rest & 0xffn);
  return bytes;
}

export function fromBigEndian(bytes: Uint8Array): bigint {
  let value = 0n;
  for (const byte of bytes) value = (value << 8n) | BigInt(byte);
  return BigInt.asIntN(8 * bytes.length, value);
}

export function bytesNeededFor(value: bigint): number {
  let length = 1;
  while (BigInt.asIntN(8 * length, value) !== value) length++;
  return length;
}
