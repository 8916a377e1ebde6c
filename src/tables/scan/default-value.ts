import { parseDecimal } from "../../base/decimals.js";
import { quote, SeracError } from "../../base/errors.js";
import { parseDate, parseInstant } from "../../base/instants.js";
import { isJsonObject, type Json, stringifyJson } from "../../base/json.js";
import type { Cell } from "../cell.js";
import { isDecimalType, parseDecimalType } from "../decimal.js";
import { isBytesType, isTimestampType, valueTestOf } from "../primitive-value.js";
import { describeType, type IcebergType, type NestedField, type PrimitiveType } from "../schema.js";

/** What the field holds in files that were written before it was added. */
export function initialDefaultOf(field: NestedField): Cell {
  const json = field["initial-default"] ?? null;
  const cell = parseSingleValue(field.type, json);
  if (cell !== undefined) return cell;
  throw new SeracError(
    "unsupported",
    `column ${quote(field.name)} has the default ${stringifyJson(json).slice(0, 200)}, which this release cannot read as ${describeType(field.type)}`,
  );
}

/** The spec's JSON single-value serialization. Undefined if `json` is no value of the type. */
function parseSingleValue(type: IcebergType, json: Json): Cell | undefined {
  if (json === null) return null;
  if (typeof type === "string") {
    const value = primitiveOf(type, json);
    // The test has shown it to be a value of the type.
    return valueTestOf(type)(value) ? (value as Cell) : undefined;
  }
  if (type.type === "list") {
    return Array.isArray(json) ? allOf(json.map((item) => parseSingleValue(type.element, item))) : undefined;
  }
  if (!isJsonObject(json)) return undefined;
  if (type.type === "struct") {
    const given = ({ id, "initial-default": fallback = null }: NestedField): Json =>
      id in json ? json[id]! : fallback;
    return allOf(type.fields.map((field) => parseSingleValue(field.type, given(field))));
  }
  const { keys, values } = json;
  if (!Array.isArray(keys) || !Array.isArray(values) || keys.length !== values.length) return undefined;
  return allOf(
    keys.map((key, i) => allOf([parseSingleValue(type.key, key), parseSingleValue(type.value, values[i]!)])),
  );
}

function allOf(cells: readonly (Cell | undefined)[]): Cell | undefined {
  return cells.every((cell) => cell !== undefined) ? cells : undefined;
}

function primitiveOf(type: PrimitiveType, json: Json): unknown {
  if (type === "float" || type === "double") {
    const isNumber = typeof json === "number" || typeof json === "bigint";
    if (!isNumber && json !== "NaN" && json !== "Infinity" && json !== "-Infinity") return undefined;
    return type === "float" ? Math.fround(Number(json)) : Number(json);
  }
  if (type === "long") return typeof json === "number" && Number.isInteger(json) ? BigInt(json) : json;
  if (typeof json !== "string") return ["int", "boolean"].includes(type) ? json : undefined;
  if (type === "date") return parseDate(json);
  if (type === "time") return ticksOf(`1970-01-01T${json}`, false);
  if (isTimestampType(type)) return ticksOf(json, type.endsWith("_ns"));
  if (!isDecimalType(type)) return isBytesType(type) ? json.toLowerCase() : json;
  const scaled = parseDecimal(json, parseDecimalType(type)!.scale);
  return scaled?.isExact ? scaled.units : undefined;
}

function ticksOf(text: string, inNanos: boolean): bigint | undefined {
  const micros = parseInstant(text);
  if (micros === undefined) return undefined;
  const nanos = /\.\d{6}(\d+)/.exec(text)?.[1] ?? "";
  return inNanos ? BigInt(micros) * 1000n + BigInt(nanos.padEnd(3, "0")) : BigInt(micros);
}
