// Reads an Arrow schema into the means of reading its batches. Numbers are those of the format's Schema.fbs.
import { KIB } from "../../../base/bytes.js";
import { SeracError } from "../../../base/errors.js";
import { checkDistinct, unfitType } from "../failures.js";
import type { Meter } from "../rows.js";
import { textOf } from "../values.js";
import type { FlatTable } from "./flat-table.js";
import {
  Dictionary,
  fixedLayout,
  listType,
  mapType,
  offsetLayout,
  runEndType,
  structType,
  viewLayout,
} from "./nested.js";
import * as scalars from "./scalars.js";
import type { ArrowType, TypeContext } from "./scalars.js";

export interface ArrowField extends ArrowType {
  readonly name: string;
  readonly children: readonly ArrowField[];
}

export interface ArrowSchema {
  readonly fields: readonly ArrowField[];
  readonly dictionaries: ReadonlyMap<number, Dictionary>;
}

const ID = { int: 2, list: 12, struct: 13, fixedBinary: 15, fixedList: 16, largeList: 21, view: 25, largeView: 26 };
const LISTS = [ID.list, ID.fixedList, ID.largeList, ID.view, ID.largeView];
const MAX_DEPTH = 64;
const MAX_FIELDS = 20_000;
const MAX_NAME_BYTES = 4 * KIB;

type MakeType = (table: FlatTable, context: TypeContext, children: readonly ArrowField[]) => ArrowType;

function child(children: readonly ArrowField[], at = 0): ArrowField {
  const field = children[at];
  if (!field) throw new Error("its schema has a nested type without its children");
  return field;
}

/** A string is the name of a type that is refused. */
const TYPES: Readonly<Record<number, MakeType | string>> = {
  1: () => scalars.NULL_TYPE,
  [ID.int]: scalars.integerType,
  3: scalars.floatType,
  4: "binary",
  5: (_, context) => scalars.stringType(4, context),
  6: () => scalars.BOOLEAN_TYPE,
  7: scalars.decimalType,
  8: scalars.dateType,
  9: scalars.timeType,
  10: scalars.timestampType,
  11: scalars.intervalType,
  [ID.list]: (_, { meter }, children) => listType(offsetLayout(4), child(children), meter),
  [ID.struct]: (_, { meter }, children) => structType(children, meter),
  14: "union",
  [ID.fixedBinary]: "fixed-size binary",
  [ID.fixedList]: (table, { meter }, children) => listType(fixedLayout(table.integer(0, 4)), child(children), meter),
  17: (_, { meter }, children) => mapType(child(child(children).children), child(child(children).children, 1), meter),
  18: scalars.durationType,
  19: "large binary",
  20: (_, context) => scalars.stringType(8, context),
  [ID.largeList]: (_, { meter }, children) => listType(offsetLayout(8), child(children), meter),
  22: (_, __, children) => runEndType(child(children), child(children, 1)),
  23: "binary view",
  24: (_, context) => scalars.stringViewType(context),
  [ID.view]: (_, { meter }, children) => listType(viewLayout(4), child(children), meter),
  [ID.largeView]: (_, { meter }, children) => listType(viewLayout(8), child(children), meter),
};

/** Any other extension is read as the type that stores it. What stores these would be mistaken for their value. */
const OPAQUE_EXTENSIONS = ["pandas.period", "arrow.opaque"];

function makerOf(field: FlatTable, id: number): MakeType | string {
  const entry = field.tables(6).find((pair) => pair.vector(0).toString() === "ARROW:extension:name");
  const extension = entry?.vector(1).toString() ?? "";
  if (OPAQUE_EXTENSIONS.includes(extension)) return extension;
  if (extension === "arrow.uuid" && id === ID.fixedBinary) return () => scalars.UUID_TYPE;
  if (extension === "arrow.bool8" && id === ID.int) return () => scalars.BYTE_BOOLEAN_TYPE;
  return TYPES[id] ?? `number ${id}`;
}

export function parseSchema(schema: FlatTable, label: string, meter: Meter): ArrowSchema {
  if (schema.integer(0, 2) !== 0) throw new SeracError("invalid", `${label} is big-endian, which cannot be read`);
  const dictionaries = new Map<number, Dictionary>();
  let fieldCount = 0;

  function parseField(field: FlatTable, depth: number, column?: string, isListElement = false): ArrowField {
    if (depth > MAX_DEPTH || ++fieldCount > MAX_FIELDS || field.vector(0).length > MAX_NAME_BYTES) {
      const limits = `${MAX_FIELDS} fields, ${MAX_DEPTH} levels and names of ${MAX_NAME_BYTES} bytes`;
      throw new SeracError("invalid", `${label} has a schema past the limits of ${limits}`);
    }
    const name = textOf(field.vector(0));
    const id = field.integer(2, 1);
    const make = makerOf(field, id);
    if (typeof make === "string") throw unfitType(label, column ?? name, make);
    const table = field.table(3);
    if (!table) throw new Error("its schema has a field without a type");
    const children = field.tables(5).map((each) => parseField(each, depth + 1, column ?? name, LISTS.includes(id)));
    if (id === ID.struct) checkDistinct(label, namesOf(children), column ?? name);
    const type = make(table, { meter, isListElement }, children);

    const encoding = field.table(4);
    if (!encoding) return { ...type, name, children };
    const dictionary = dictionaries.get(encoding.integer(0, 8)) ?? new Dictionary(type);
    dictionaries.set(encoding.integer(0, 8), dictionary);
    return { ...dictionary.encodedBy(scalars.integerType(encoding.table(1))), name, children };
  }

  const fields = schema.tables(1).map((field) => parseField(field, 1));
  checkDistinct(label, namesOf(fields));
  return { fields, dictionaries };
}

function namesOf(fields: readonly ArrowField[]): string[] {
  return fields.map(({ name }) => name);
}
