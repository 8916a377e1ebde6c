// The conversion from apache-arrow's vectors to metadata, for Arrow and Parquet alike.
import type { Data, DataType, Dictionary, Field } from "apache-arrow";
import { bisect } from "../../base/bisect.js";
import type { Json, JsonObject } from "../../base/json.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { type Cells, cellsOf, checkFits, type Converter, type Place, VALUE_BYTES } from "./cells.js";
import { checkDistinct } from "./failures.js";
import { extensionOf, scalarOf } from "./scalars.js";
import { listTypeOf, mapToJson, setField } from "./values.js";

/** Throws if metadata cannot hold the field's type. */
export function converterOf(field: Field, place: Place): Converter {
  const { DataType: Is } = loadArrow();
  const { type } = field;
  const extension = extensionOf(field, place);
  if (Is.isDictionary(type)) return dictionaryOf(field, place);
  if (Is.isList(type) || Is.isLargeList(type) || Is.isFixedSizeList(type)) return listOf(childOf(type, 0), place);
  if (Is.isStruct(type)) return structOf(type.children, { ...place, isListElement: false });
  if (Is.isMap(type)) return mapOf(childOf(type, 0).type, { ...place, isListElement: false });
  return scalarOf(field, extension, place);
}

function childOf({ children }: DataType, at: number): Field {
  const child = children?.[at];
  if (!child) throw new Error("its schema has a nested type without its children");
  return child;
}

/** Where each value of a list or a map lies in its child. */
function rangesOf({ valueOffsets, stride, children }: Data, { meter }: Place): (at: number) => [number, number] {
  const offsetAt = (at: number): number => (valueOffsets ? Number(valueOffsets[at]) : at * stride);
  return (at) => {
    const [start, end] = [offsetAt(at), offsetAt(at + 1)];
    checkFits(start, end);
    checkFits(end, children[0]!.length);
    meter.add((end - start) * VALUE_BYTES);
    return [start, end - start];
  };
}

function itemsIn<T>([start, count]: [number, number], get: (at: number) => T): T[] {
  const items: T[] = [];
  for (let i = 0; i < count; i++) items.push(get(start + i));
  return items;
}

function listOf(child: Field, place: Place): Converter {
  const element = converterOf(child, { ...place, isListElement: true });
  return {
    type: listTypeOf(element.type),
    open(data) {
      const rangeAt = rangesOf(data, place);
      const { get, floats } = element.open(data.children[0]!);
      const cells = cellsOf(data, (at) => itemsIn(rangeAt(at), get));
      return { ...cells, vector: (at) => (data.getValid(at) ? floats?.(...rangeAt(at)) : undefined) };
    },
  };
}

function openMembers(members: readonly Converter[], { length, children }: Data): Cells[] {
  for (const child of children) checkFits(length, child.length);
  return members.map(({ open }, at) => open(children[at]!));
}

function structOf(fields: readonly Field[], place: Place): Converter {
  const names = fields.map(({ name }) => name ?? "");
  checkDistinct(place.label, names, place.column);
  const members = fields.map((field) => converterOf(field, place));
  return {
    open(data) {
      const cells = openMembers(members, data);
      return cellsOf(data, (at) => {
        place.meter.add((cells.length + 1) * VALUE_BYTES);
        const object: JsonObject = {};
        cells.forEach(({ get }, member) => setField(object, names[member]!, get(at)));
        return object;
      });
    },
  };
}

function mapOf(entry: DataType, place: Place): Converter {
  const members = [0, 1].map((at) => converterOf(childOf(entry, at), place));
  return {
    open(data) {
      const rangeAt = rangesOf(data, place);
      const cells = openMembers(members, data.children[0]!);
      const entryAt = (at: number): Json[] => cells.map(({ get }) => get(at));
      return cellsOf(data, (at) => mapToJson(itemsIn(rangeAt(at), entryAt), place.keepsNulls));
    },
  };
}

function dictionaryOf(field: Field<Dictionary>, place: Place): Converter {
  const { type, open } = converterOf(field.clone({ type: field.type.dictionary }), place);
  return {
    type,
    open(data) {
      // A dictionary has a part for each of its deltas.
      let end = 0;
      const parts = data.dictionary!.data.map((part) => ({ start: end, end: (end += part.length), part }));
      const opened: Cells[] = [];
      return cellsOf(data, (at) => {
        const index = Number(data.values[at]);
        if (!(index >= 0 && index < end))
          throw new Error(`a column refers to value ${index}, which its dictionary lacks`);
        const found = bisect(parts.length, (each) => parts[each]!.end <= index);
        const { start, part } = parts[found]!;
        return (opened[found] ??= open(part)).get(index - start);
      });
    },
  };
}
