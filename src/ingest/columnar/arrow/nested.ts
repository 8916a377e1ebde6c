// Arrow's types that are made of other arrays.
import { bisect } from "../../../base/bisect.js";
import { isJsonObject, type Json, type JsonObject } from "../../../base/json.js";
import { type Meter, VALUE_BYTES } from "../rows.js";
import { listTypeOf, mapToJson, setField } from "../values.js";
import { arrayOf, type ArrowArray, type BatchBody, offsetsOf } from "./batch-body.js";
import type { ArrowType } from "./scalars.js";

/** Takes a list's own buffers, and gives where each of its values lies in the child. */
export type ListLayout = (body: BatchBody) => (at: number) => readonly [start: number, count: number];

export function offsetLayout(width: 4 | 8): ListLayout {
  return (body) => {
    const offsetAt = offsetsOf(body.nextBuffer(), width);
    return (at) => [offsetAt(at), offsetAt(at + 1) - offsetAt(at)];
  };
}

export function viewLayout(width: 4 | 8): ListLayout {
  return (body) => {
    const offsetAt = offsetsOf(body.nextBuffer(), width);
    const sizeAt = offsetsOf(body.nextBuffer(), width);
    return (at) => [offsetAt(at), sizeAt(at)];
  };
}

export function fixedLayout(size: number): ListLayout {
  return () => (at) => [at * size, size];
}

export function listType(layout: ListLayout, element: ArrowType, meter: Meter): ArrowType {
  return {
    type: listTypeOf(element.type),
    open(body) {
      const slots = body.nextSlots();
      const rangeAt = layout(body);
      const { length, get, floats } = element.open(body);
      const checkedRange = (at: number): readonly [number, number] => {
        const [start, count] = rangeAt(at);
        if (start < 0 || count < 0 || start + count > length) throw new RangeError("out of bounds");
        meter.add(count * VALUE_BYTES);
        return [start, count];
      };
      const array = arrayOf(slots, (at) => {
        const [start, count] = checkedRange(at);
        const items: Json[] = [];
        for (let i = 0; i < count; i++) items.push(get(start + i));
        return items;
      });
      return { ...array, vector: (at) => (slots.isNull?.(at) ? undefined : floats?.(...checkedRange(at))) };
    },
  };
}

export function structType(fields: readonly (ArrowType & { name: string })[], meter: Meter): ArrowType {
  return {
    open(body) {
      const slots = body.nextSlots();
      const members = fields.map(({ name, open }) => ({ name, ...open(body) }));
      if (members.some(({ length }) => length < slots.length)) throw new Error("a struct is longer than its fields");
      return arrayOf(slots, (at) => {
        meter.add((members.length + 1) * VALUE_BYTES);
        const object: JsonObject = {};
        for (const { name, get } of members) setField(object, name, get(at));
        return object;
      });
    },
  };
}

/** A map is laid out as a list of structs. */
export function mapType(key: ArrowType, value: ArrowType, meter: Meter): ArrowType {
  const members = [
    { ...key, name: "key" },
    { ...value, name: "value" },
  ];
  const entries = listType(offsetLayout(4), structType(members, meter), meter);
  const toPair = (entry: Json): Json[] => (isJsonObject(entry) ? [entry.key ?? null, entry.value ?? null] : []);
  return {
    open(body) {
      const { length, get } = entries.open(body);
      const getMap = (at: number): Json => {
        const list = get(at);
        return Array.isArray(list) ? mapToJson(list.map(toPair)) : null;
      };
      return { length, get: getMap };
    },
  };
}

export function runEndType(endType: ArrowType, valueType: ArrowType): ArrowType {
  return {
    type: valueType.type,
    open(body) {
      const { length } = body.nextNode();
      const ends = endType.open(body);
      const values = valueType.open(body);
      const get = (at: number): Json => {
        const run = bisect(ends.length, (each) => Number(ends.get(each)) <= at);
        if (run >= Math.min(ends.length, values.length)) throw new Error("a column's runs end before it does");
        return values.get(run);
      };
      return { length, get };
    },
  };
}

/** The values that a dictionary's batches have brought so far. */
export class Dictionary {
  /** The size of the batches that it keeps. */
  bytes = 0;
  private parts: { array: ArrowArray; end: number }[] = [];

  constructor(private readonly valueType: ArrowType) {}

  get isLoaded(): boolean {
    return this.parts.length > 0;
  }

  load(body: BatchBody, isDelta: boolean): void {
    const array = this.valueType.open(body);
    body.checkComplete([array]);
    if (!isDelta) [this.parts, this.bytes] = [[], 0];
    this.parts.push({ array, end: (this.parts.at(-1)?.end ?? 0) + array.length });
    this.bytes += body.bytes;
  }

  /** The type of a column whose values are places in this dictionary. */
  encodedBy(indexType: ArrowType): ArrowType {
    return {
      type: this.valueType.type,
      open: (body) => {
        const { length, get } = indexType.open(body);
        const { parts } = this;
        const lookUp = (index: number): Json => {
          const part = parts[bisect(parts.length, (each) => parts[each]!.end <= index)];
          if (!part || index < 0) throw new Error(`a column refers to value ${index}, which its dictionary lacks`);
          return part.array.get(index - part.end + part.array.length);
        };
        return { length, get: (at) => (get(at) === null ? null : lookUp(Number(get(at)))) };
      },
    };
  }
}
