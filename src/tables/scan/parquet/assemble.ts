// Puts cells together from the levels of their leaves (Melnik et al., "Dremel", 2010), in the table's types.
import { corrupt, quote, SeracError } from "../../../base/errors.js";
import type { Cell } from "../../cell.js";
import { childrenOf, describeType, isOpaqueType, leafTypesOf, type NestedField } from "../../schema.js";
import { initialDefaultOf } from "../default-value.js";
import { unreadable } from "./failures.js";
import type { ColumnNode } from "./file-metadata.js";
import { LeafCursor } from "./leaf-cursor.js";
import { elementOf, type Match, matcherWithin, type Matching, partOf, repeatedChildOf } from "./match-columns.js";
import { converterFor, describeStored } from "./stored-types.js";

export interface CellReader {
  /** None if the file lacks the field. */
  readonly cursors: readonly LeafCursor[];
  readonly next: () => Cell;
}

interface Context extends Matching {
  readonly path: string;
}

export function checkReadable({ name, type }: NestedField): void {
  const opaque = leafTypesOf(type).find(isOpaqueType);
  if (opaque === undefined) return;
  throw new SeracError(
    "unsupported",
    `column ${quote(name)} holds ${opaque}, which this release cannot read; name the other columns to read those`,
  );
}

/** A reader for each of `fields`, which lie within the group. */
export function readersWithin(context: Context, group: Match, fields: readonly NestedField[]): CellReader[] {
  const find = matcherWithin(group, context);
  return fields.map((field) => {
    const match = field.type === "unknown" ? undefined : find(field.id);
    if (match) return readerOf(context, field, match);
    const cell = absentCellOf(context, field);
    if (cell === null && field.required) throw corrupt(context.path, `lacks the required column ${quote(field.name)}`);
    return { cursors: [], next: () => cell };
  });
}

function absentCellOf(context: Context, field: NestedField): Cell {
  const { id, type } = field;
  const constant = context.constants?.get(id);
  if (constant !== undefined) return constant;
  const holdsConstant = ({ id, type }: NestedField): boolean =>
    (context.constants?.get(id) ?? null) !== null || childrenOf(type).some(holdsConstant);
  if (holdsConstant(field)) return childrenOf(type).map((child) => absentCellOf(context, child));
  return initialDefaultOf(field);
}

/** `isElement` if the node's repetition belongs to a list that is already being read. */
function readerOf(context: Context, field: NestedField, match: Match, isElement = false): CellReader {
  const { type } = field;
  const { node } = match;
  const mismatch = (): SeracError => {
    const stored = node.leaf ? describeStored(node.leaf) : "a group of another shape";
    const repeated = node.isRepeated && !isElement ? "repeated " : "";
    return unreadable(context.path, `stores the ${describeType(type)} ${quote(field.name)} as ${repeated}${stored}`);
  };
  const [first, second] = childrenOf(type);
  if (node.isRepeated && !isElement) {
    // A bare repeated field is a list that cannot be null.
    if (typeof type === "string" || type.type !== "list") throw mismatch();
    return listReader(node, readerOf(context, first!, partOf(match, "element", node), true), !!node.leaf);
  }
  if (typeof type === "string") {
    if (type === "unknown") return shapeReader(context, node, () => null);
    const convert = node.leaf && converterFor(node.leaf, type);
    if (!node.leaf || !convert) throw mismatch();
    const cursor = new LeafCursor({ path: context.path, node, leaf: node.leaf, convert });
    return { cursors: [cursor], next: () => cursor.next() };
  }
  if (node.leaf?.meaning.kind === "null") return shapeReader(context, node, () => null);
  if (node.leaf) throw mismatch();
  if (type.type === "struct") return structReader(context, node, readersWithin(context, match, type.fields));

  const repeated = repeatedChildOf(node);
  if (!repeated) throw mismatch();
  if (type.type === "list") {
    const element = elementOf(node, repeated);
    const reader = readerOf(context, first!, partOf(match, "element", element), element === repeated);
    return nullable(node, listReader(repeated, reader, !!element.leaf));
  }
  const [key, value, ...others] = repeated.children;
  if (!key || others.length > 0) throw mismatch();
  const pair = [
    readerOf(context, first!, partOf(match, "key", key)),
    value ? readerOf(context, second!, partOf(match, "value", value)) : { cursors: [], next: () => null },
  ];
  return nullable(node, listReader(repeated, structReader(context, repeated, pair), false));
}

function structReader(context: Context, node: ColumnNode, parts: readonly CellReader[]): CellReader {
  const cursors = parts.flatMap((part) => part.cursors);
  const next = (): Cell => parts.map((part) => part.next());
  return nullable(node, cursors.length > 0 ? { cursors, next } : shapeReader(context, node, next));
}

/** None of the node's leaves is wanted, but one of them has to tell where it is null, and how often it occurs. */
function shapeReader({ path }: Context, group: ColumnNode, cellOf: () => Cell): CellReader {
  let node = group;
  while (node.children[0]) node = node.children[0];
  if (!node.leaf) throw corrupt(path, `has no column within ${quote(group.name)}`);
  const cursor = new LeafCursor({ path, node, leaf: node.leaf, convert: undefined });
  const next = (): Cell => {
    do cursor.next();
    while (cursor.repetition > group.repetitionLevel);
    return cellOf();
  };
  return { cursors: [cursor], next };
}

function listReader(repeated: ColumnNode, element: CellReader, isOfLeaves: boolean): CellReader {
  const { cursors } = element;
  const first = cursors[0]!;
  const next = (): Cell => {
    if (first.definition < repeated.definitionLevel) {
      passOver(cursors);
      return [];
    }
    if (isOfLeaves) return first.nextList();
    const cells: Cell[] = [];
    do cells.push(element.next());
    while (first.repetition === repeated.repetitionLevel);
    return cells;
  };
  return { cursors, next };
}

function nullable({ definitionLevel }: ColumnNode, { cursors, next }: CellReader): CellReader {
  const first = cursors[0]!;
  return { cursors, next: () => (first.definition < definitionLevel ? passOver(cursors) : next()) };
}

/** A null or an empty list is one entry in each leaf below it. */
function passOver(cursors: readonly LeafCursor[]): null {
  for (const cursor of cursors) cursor.next();
  return null;
}
