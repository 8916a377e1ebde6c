// The types of columns, and how a value of each looks in metadata and in the table.
import { formatDecimal, parseDecimal } from "../../base/decimals.js";
import { formatDate, formatInstant, parseDate, parseInstant } from "../../base/instants.js";
import { toInteger } from "../../base/integers.js";
import type { Json } from "../../base/json.js";
import type { PrimitiveValue } from "../../tables/metrics.js";
import type { PrimitiveType } from "../../tables/schema.js";

export type ScalarType =
  "string" | "long" | "double" | "boolean" | "date" | "timestamp" | `decimal(${number},${number})`;
export type ColumnType = ScalarType | `list<${ScalarType}>`;

export type Cell = PrimitiveValue | PrimitiveValue[] | null;

export interface Codec {
  readonly icebergType: PrimitiveType;
  /** What a value must be, for a message. */
  readonly wants: string;
  /** Undefined if the value does not fit. */
  toCell(value: Json): PrimitiveValue | undefined;
  /** The one spelling in which the value is stored and returned. */
  toJson(cell: PrimitiveValue): Json;
}

export const TYPE_NAMES = "string, long, double, boolean, date, timestamp, decimal(precision,scale) and list<type>";
/** JSON has no number for these. */
export const SPECIAL_DOUBLES: readonly Json[] = ["NaN", "Infinity", "-Infinity"];

const MAX_PRECISION = 38;
const isNumeric = (value: Json): value is number | bigint => typeof value === "number" || typeof value === "bigint";

const CODECS = new Map<string, Codec>(
  Object.entries({
    string: {
      icebergType: "string",
      wants: "a string of valid Unicode",
      // Text with a lone surrogate has no UTF-8 form; only JSON's escapes can keep it.
      toCell: (value) => (typeof value === "string" && value.isWellFormed() ? value : undefined),
      toJson: (cell) => cell,
    },
    long: {
      icebergType: "long",
      wants: "a whole number that fits 64 bits",
      toCell(value) {
        if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? value : undefined;
        return typeof value === "number" && Number.isSafeInteger(value) ? BigInt(value) : undefined;
      },
      toJson: (cell) => toInteger(BigInt(cell)),
    },
    double: {
      icebergType: "double",
      wants: 'a number, or "NaN", "Infinity" or "-Infinity"',
      toCell: (value) => (isNumeric(value) || SPECIAL_DOUBLES.includes(value) ? Number(value) : undefined),
      toJson: (cell) => (Number.isFinite(cell) ? cell : String(cell)),
    },
    boolean: {
      icebergType: "boolean",
      wants: "true or false",
      toCell: (value) => (typeof value === "boolean" ? value : undefined),
      toJson: (cell) => cell,
    },
    date: {
      icebergType: "date",
      wants: 'a date such as "2024-03-01"',
      toCell: (value) => (typeof value === "string" ? parseDate(value) : undefined),
      toJson: (cell) => formatDate(Number(cell)),
    },
    timestamp: {
      icebergType: "timestamptz",
      wants: 'a time such as "2024-03-01T09:30:00+01:00"',
      toCell(value) {
        const micros = typeof value === "string" ? parseInstant(value) : undefined;
        return micros === undefined ? undefined : BigInt(micros);
      },
      toJson: (cell) => formatInstant(BigInt(cell)),
    },
  } satisfies Record<string, Codec>),
);

function decimalCodec(precision: number, scale: number): Codec {
  const limit = 10n ** BigInt(precision);
  return {
    icebergType: `decimal(${precision}, ${scale})`,
    wants: `a number with at most ${precision - scale} digits before the point and ${scale} after it`,
    toCell(value) {
      const scaled = isNumeric(value) || typeof value === "string" ? parseDecimal(String(value), scale) : undefined;
      return scaled?.isExact && scaled.units < limit && scaled.units > -limit ? scaled.units : undefined;
    },
    toJson: (cell) => formatDecimal(BigInt(cell), scale),
  };
}

export function codecOf(type: ScalarType): Codec {
  const digits = CODECS.has(type) ? undefined : digitsOf(type);
  if (digits) CODECS.set(type, decimalCodec(digits.precision, digits.scale));
  return CODECS.get(type)!;
}

/** Undefined unless the type is a decimal. */
export function digitsOf(type: string): { precision: number; scale: number } | undefined {
  const match = /^decimal\((\d+),(\d+)\)$/.exec(type);
  return match ? { precision: Number(match[1]), scale: Number(match[2]) } : undefined;
}

export function isListType(type: string): boolean {
  return type.startsWith("list<") && type.endsWith(">");
}

/** A list's element type, or else the type itself. */
export function scalarTypeOf(type: ColumnType): ScalarType {
  // ColumnType has no other form.
  return (isListType(type) ? type.slice("list<".length, -1) : type) as ScalarType;
}

/** Letter case and spaces do not matter. */
export function parseColumnType(text: string): ColumnType | undefined {
  const plain = text.toLowerCase().replace(/\s/g, "");
  const name = isListType(plain) ? plain.slice("list<".length, -1) : plain;
  const digits = digitsOf(name);
  if (digits && (digits.precision < 1 || digits.precision > MAX_PRECISION || digits.scale > digits.precision))
    return undefined;
  if (!digits && !CODECS.has(name)) return undefined;
  // The other names among the codecs are those of ScalarType.
  const scalar = digits ? (`decimal(${digits.precision},${digits.scale})` as const) : (name as ScalarType);
  return name === plain ? scalar : `list<${scalar}>`;
}

/** Undefined if the value does not fit the type. */
export function toCell(type: ColumnType, value: Json): NonNullable<Cell> | undefined {
  const codec = codecOf(scalarTypeOf(type));
  if (!isListType(type)) return codec.toCell(value);
  const cells = Array.isArray(value) ? value.map(codec.toCell) : undefined;
  return cells?.every((cell) => cell !== undefined) ? cells : undefined;
}

export function cellReaderOf(type: ColumnType): (cell: NonNullable<Cell>) => Json {
  const { toJson } = codecOf(scalarTypeOf(type));
  return (cell) => (Array.isArray(cell) ? cell.map(toJson) : toJson(cell));
}

export function cellToJson(type: ColumnType, cell: NonNullable<Cell>): Json {
  return cellReaderOf(type)(cell);
}
