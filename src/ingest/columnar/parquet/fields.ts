// Puts nested values back together from their leaves' levels, as in the Dremel paper (Melnik et al., 2010).
import type { SchemaTree } from "hyparquet";
import type { Json, JsonObject } from "../../../base/json.js";
import type { ColumnType } from "../../../vectors/fields/column-types.js";
import type { ArrowField } from "../arrow/schema.js";
import { checkDistinct, unfitType } from "../failures.js";
import { type Meter, VALUE_BYTES } from "../rows.js";
import { listTypeOf, mapToJson, setField } from "../values.js";
import { LeafCursor } from "./pages.js";
import { annotationOf, scalarOf } from "./scalars.js";

export interface Field {
  readonly type?: ColumnType;
  /** At least one, in the order of a row group's chunks. */
  readonly leaves: readonly LeafCursor[];
  /** Takes the entries of one value from every leaf. */
  read(): Json;
}

export interface Place {
  readonly label: string;
  readonly column: string;
  readonly meter: Meter;
  /** The levels at which the parent is present. */
  readonly definition: number;
  readonly repetition: number;
  readonly isListElement?: boolean;
  /** The same field in the Arrow schema that the writer kept in the footer. */
  readonly hint: ArrowField | undefined;
}

export function fieldOf(node: SchemaTree, place: Place): Field {
  const { repetition_type: repetition } = node.element;
  if (repetition === "REPEATED") return listOf(place, (inner) => presentField(node, inner));
  if (repetition !== "OPTIONAL") return presentField(node, place);
  const definition = place.definition + 1;
  const field = presentField(node, { ...place, definition });
  // A leaf knows its own nulls.
  if (node.children.length === 0) return field;
  const first = field.leaves[0]!;
  return { ...field, read: () => (first.definition < definition ? skip(field, null) : field.read()) };
}

/** An absent value has one entry in each leaf below it. */
function skip<T>({ leaves }: Pick<Field, "leaves">, value: T): T {
  for (const leaf of leaves) if (leaf.take() !== undefined) throw new Error("the columns of one field disagree");
  return value;
}

/** The node's value, where it is known to be there. */
function presentField(node: SchemaTree, place: Place): Field {
  const { element, children } = node;
  if (children.length === 0) return leafOf(node, place);
  const annotation = annotationOf(element);
  const repeated = children.length === 1 && children[0]!.element.repetition_type === "REPEATED" && children[0];
  if (annotation === "LIST" && repeated) {
    // Older writers left out the middle level. The format's rules tell their lists by these names.
    const { name } = repeated.element;
    const isTwoLevel = repeated.children.length !== 1 || name === "array" || name === `${element.name}_tuple`;
    return listOf(place, (inner) =>
      isTwoLevel ? presentField(repeated, inner) : fieldOf(repeated.children[0]!, inner),
    );
  }
  if (annotation.startsWith("MAP") && repeated && repeated.children.length === 2) return mapOf(repeated, place);
  if (annotation !== "") throw unfitType(place.label, place.column, annotation);
  return structOf(node, place);
}

function leafOf({ element }: SchemaTree, place: Place): Field {
  const { meter, isListElement = false, hint } = place;
  const scalar = element.type && scalarOf(element, { meter, isListElement, durationDigits: hint?.durationDigits });
  if (!scalar) throw unfitType(place.label, place.column, annotationOf(element) || (element.type ? "binary" : "group"));
  const cursor = new LeafCursor({ element, maxDefinition: place.definition, maxRepetition: place.repetition });
  return {
    type: scalar.type,
    leaves: [cursor],
    read() {
      const stored = cursor.take();
      return stored === undefined ? null : scalar.toJson(stored);
    },
  };
}

function repeat<Item>(
  place: Place,
  makeItem: (inner: Place) => Omit<Field, "read"> & { read(): Item },
): Omit<Field, "read"> & { read(): Item[] } {
  const definition = place.definition + 1;
  const repetition = place.repetition + 1;
  const item = makeItem({ ...place, definition, repetition, isListElement: true, hint: place.hint?.children[0] });
  const first = item.leaves[0]!;
  const itemBytes = item.leaves.length * VALUE_BYTES;
  return {
    type: listTypeOf(item.type),
    leaves: item.leaves,
    read() {
      if (first.definition < definition) return skip(item, []);
      const items: Item[] = [];
      do {
        place.meter.add(itemBytes);
        items.push(item.read());
      } while (first.repetition === repetition);
      return items;
    },
  };
}

const listOf = repeat<Json>;

function membersOf({ children }: SchemaTree, place: Place): Field[] {
  return children.map((child, at) =>
    fieldOf(child, { ...place, isListElement: false, hint: place.hint?.children[at] }),
  );
}

function mapOf(entry: SchemaTree, place: Place): Field {
  const { leaves, read } = repeat(place, (inner) => {
    const members = membersOf(entry, inner);
    return { leaves: members.flatMap((member) => member.leaves), read: () => members.map((member) => member.read()) };
  });
  return { leaves, read: () => mapToJson(read()) };
}

function structOf(node: SchemaTree, place: Place): Field {
  const names = node.children.map(({ element }) => element.name);
  checkDistinct(place.label, names, place.column);
  const members = membersOf(node, place);
  return {
    leaves: members.flatMap((member) => member.leaves),
    read() {
      const object: JsonObject = {};
      members.forEach((member, at) => setField(object, names[at]!, member.read()));
      return object;
    },
  };
}
