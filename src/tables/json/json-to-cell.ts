import { quote, refuse } from "../../base/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../../base/json.js";
import { suggestName } from "../../base/nearest-name.js";
import type { Cell } from "../cell.js";
import type { IcebergType, ListType, MapType, NestedField, PrimitiveType } from "../schema.js";
import { primitiveCodecOf } from "./primitive-codecs.js";

type Convert = (json: Json) => Cell;

const SHOWN_LENGTH = 120;

/** Gathers its path as it passes up, so that a value which fits costs no text. It never leaves this file. */
class Misfit extends Error {
  path = "";
}

/**
 * Refuses a value that the type cannot hold without loss. `what` is called for a refusal's first words, as in
 * `the default of column "a"`.
 */
export function jsonToCellOf(type: IcebergType, required = false): (json: Json, what: () => string) => Cell {
  return wording(converterOf(type, required), (path) => ` at ${quote(path)}`);
}

/**
 * Turns an object into a cell for each column. A column that it leaves out has its write default, or else is null.
 * `what` names the row, as in `row 3`.
 */
export function jsonToRowOf(columns: readonly NestedField[]): (json: Json, what: () => string) => Cell[] {
  return wording(structConverterOf(columns, "column"), (path) => `, column ${quote(path)},`);
}

function wording<Result>(
  convert: (json: Json) => Result,
  place: (path: string) => string,
): (json: Json, what: () => string) => Result {
  return (json, what) => {
    try {
      return convert(json);
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      return refuse(`${what()}${error.path && place(error.path.replace(/^\./, ""))} ${error.message}`);
    }
  };
}

function within(step: string, error: unknown): unknown {
  if (error instanceof Misfit) error.path = step + error.path;
  return error;
}

function show(json: Json): string {
  if (typeof json === "string") return quote(json);
  const text = typeof json === "number" ? String(json) : stringifyJson(json);
  return text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text;
}

function converterOf(type: IcebergType, required: boolean): Convert {
  let convert: Convert;
  if (typeof type === "string") convert = primitiveConverterOf(type);
  else if (type.type === "struct") convert = structConverterOf(type.fields, "field");
  else convert = type.type === "list" ? listConverterOf(type) : mapConverterOf(type);
  return (json) => {
    if (json !== null) return convert(json);
    if (required) throw new Misfit("is required, and has no value");
    return null;
  };
}

function primitiveConverterOf(type: PrimitiveType): Convert {
  const { toValue, wants } = primitiveCodecOf(type);
  return (json) => {
    const value = toValue(json);
    if (value === undefined) throw new Misfit(`is ${show(json)}; the type ${type} needs ${wants}`);
    return value;
  };
}

function listConverterOf(type: ListType): Convert {
  const convert = converterOf(type.element, type["element-required"]);
  return (json) => {
    if (!Array.isArray(json)) throw new Misfit(`is ${show(json)}; a list needs an array`);
    const cells: Cell[] = [];
    try {
      for (const item of json) cells.push(convert(item));
    } catch (error) {
      throw within(`[${cells.length}]`, error);
    }
    return cells;
  };
}

function structConverterOf(fields: readonly NestedField[], noun: string): (json: Json) => Cell[] {
  const converters = fields.map(({ type, required }) => converterOf(type, required));
  const defaults = fields.map(defaultOf);
  const names = new Set(fields.map(({ name }) => name));
  return (json) => {
    if (!isJsonObject(json)) throw new Misfit(`is ${show(json)}; it needs an object, with a property for each ${noun}`);
    for (const name in json) {
      if (!names.has(name))
        throw new Misfit(`has ${quote(name)}, which is no ${noun} of it${suggestName(name, names)}`);
    }
    return fields.map(({ name }, at) => {
      try {
        const given = Object.hasOwn(json, name) ? json[name] : undefined;
        return converters[at]!(given === undefined ? defaults[at]! : given);
      } catch (error) {
        throw within(`.${name}`, error);
      }
    });
  };
}

function defaultOf({ type, "write-default": value = null }: NestedField): Json {
  return fromSpecJson(type, value);
}

/** The spec's own JSON differs from ours for structs, which it keys by field id, and for maps. */
function fromSpecJson(type: IcebergType, json: Json): Json {
  if (typeof type === "string") return json;
  if (type.type === "list") return Array.isArray(json) ? json.map((item) => fromSpecJson(type.element, item)) : json;
  if (!isJsonObject(json)) return json;
  if (type.type === "struct") {
    const given = type.fields.filter(({ id }) => Object.hasOwn(json, id));
    return Object.fromEntries(given.map((field) => [field.name, fromSpecJson(field.type, json[field.id]!)]));
  }
  const { keys, values } = json;
  if (!Array.isArray(keys) || !Array.isArray(values)) return json;
  return keys.map((key, at) => [fromSpecJson(type.key, key), fromSpecJson(type.value, values[at] ?? null)]);
}

function mapConverterOf(type: MapType): Convert {
  const [toKey, toValue] = [converterOf(type.key, true), converterOf(type.value, type["value-required"])];
  return (json) => {
    const pairs = isJsonObject(json)
      ? Object.entries(json).map(([name, value]): [Json, Json] => [keyOfName(type.key, name), value])
      : pairsOf(json);
    const seen = new Set<string>();
    return pairs.map(([given, value]) => {
      try {
        const key = toKey(given);
        const identity = typeof key === "object" ? stringifyJson(key) : String(key);
        if (seen.size === seen.add(identity).size) throw new Misfit("is given twice in one map");
        return [key, toValue(value)];
      } catch (error) {
        throw within(`[${typeof given === "string" ? given : show(given)}]`, error);
      }
    });
  };
}

/** A property's name is a string, whatever the type of the key. */
function keyOfName(type: IcebergType, name: string): Json {
  if (type === "boolean") return name === "true" || (name === "false" ? false : name);
  return (type === "float" || type === "double") && /\d/.test(name) && Number.isFinite(Number(name))
    ? Number(name)
    : name;
}

function pairsOf(json: Json): [Json, Json][] {
  const fail = (): never => {
    throw new Misfit(`is ${show(json)}; a map needs an object, or an array of [key, value] or of {"key", "value"}`);
  };
  return (Array.isArray(json) ? json : fail()).map((pair) => {
    if (Array.isArray(pair)) return pair.length === 2 ? [pair[0]!, pair[1]!] : fail();
    if (!isJsonObject(pair) || Object.keys(pair).some((name) => name !== "key" && name !== "value")) return fail();
    return [pair.key ?? null, pair.value ?? null];
  });
}
