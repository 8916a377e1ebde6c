import type { Json, JsonObject } from "../../base/json.js";
import type { Cell } from "../cell.js";
import type { PrimitiveValue } from "../primitive-value.js";
import type { IcebergType, MapType } from "../schema.js";
import { primitiveCodecOf } from "./primitive-codecs.js";

// The casts in this file rest on the type, which says what its cells are.
type Cells = readonly Cell[];

/** A struct is an object. So is a map, unless its keys are not primitives: then it is an array of `{ key, value }`. */
export function cellToJsonOf(type: IcebergType): (cell: Cell) => Json {
  if (typeof type === "string") {
    const { toJson } = primitiveCodecOf(type);
    return (cell) => (cell === null ? null : toJson(cell as PrimitiveValue));
  }
  if (type.type === "map") return mapToJsonOf(type);
  if (type.type === "list") {
    const element = cellToJsonOf(type.element);
    return (cell) => (cell === null ? null : (cell as Cells).map(element));
  }
  const fields = type.fields.map(({ name, type }) => ({ name, toJson: cellToJsonOf(type) }));
  return (cell) => {
    if (cell === null) return null;
    const object: JsonObject = {};
    fields.forEach(({ name, toJson }, at) => setProperty(object, name, toJson((cell as Cells)[at]!)));
    return object;
  };
}

function mapToJsonOf(type: MapType): (cell: Cell) => Json {
  const [keyOf, valueOf] = [cellToJsonOf(type.key), cellToJsonOf(type.value)];
  return (cell) => {
    if (cell === null) return null;
    const pairs = cell as readonly (readonly [Cell, Cell])[];
    if (typeof type.key !== "string") return pairs.map(([key, value]) => ({ key: keyOf(key), value: valueOf(value) }));
    return Object.fromEntries(pairs.map(([key, value]) => [String(keyOf(key)), valueOf(value)]));
  };
}

/** An assignment would take the name `__proto__` for the prototype. */
export function setProperty(object: JsonObject, name: string, value: Json): void {
  if (name !== "__proto__") object[name] = value;
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
}
