import { quote, refuse } from "../../base/errors.js";
import { splitDotted } from "../catalog/names.js";
import { parseDecimalType } from "../decimal.js";
import { childrenOf, type IcebergType, type NestedField, sameType } from "../schema.js";
import { formatType, parseType } from "./column-syntax.js";
import { checkDottedNames, contentOf, type FieldPath, findPath, followParts } from "./field-paths.js";

/** `column` is a dotted name. */
export type ColumnChange =
  | { readonly action: "add"; readonly column: string; readonly type: string; readonly doc?: string }
  | { readonly action: "drop" | "makeOptional"; readonly column: string }
  | { readonly action: "rename"; readonly column: string; readonly to: string }
  | { readonly action: "widen"; readonly column: string; readonly type: string };

type Fields = readonly NestedField[];

/** The changes, in order, under which every file written so far still reads rightly. `nextId` numbers new fields. */
export function evolveColumns(columns: Fields, changes: readonly ColumnChange[], nextId: () => number): Fields {
  return changes.reduce((fields, change) => {
    const changed = change.action === "add" ? add(fields, change, nextId) : alter(fields, change);
    checkDottedNames(changed);
    return changed;
  }, columns);
}

function add(columns: Fields, change: Extract<ColumnChange, { action: "add" }>, nextId: () => number): Fields {
  const parts = splitDotted(change.column);
  const name = parts.pop()!;
  const parents = [...(followParts(columns, parts) ?? [])];
  const content = parents.length > 0 ? contentOf(parents.at(-1)!) : undefined;
  if (content) parents.push(content);
  if (parts.length > 0 && !isStruct(parents.at(-1)?.type)) {
    refuse(
      `cannot add ${quote(change.column)}: the table has no struct ${quote(parts.join("."))}; put a name that holds a dot in double quotes`,
    );
  }
  checkNotInKey(parents, change.column);
  const id = nextId();
  const { type, required } = parseType(change.type, nextId);
  if (required) refuse(`column ${quote(change.column)} cannot be added as required: earlier rows have no value for it`);
  return within(columns, parents, (fields) => [...fields, { id, name, required, type, doc: change.doc }]);
}

function alter(columns: Fields, change: Exclude<ColumnChange, { action: "add" }>): Fields {
  const path = findPath(columns, change.column);
  const [field, parents] = [path.at(-1)!, path.slice(0, -1)];
  const column = `column ${quote(change.column)}`;
  checkNotInKey(path, change.column);
  const hasOwnName = parents.length === 0 || isStruct(parents.at(-1)!.type);
  if (!hasOwnName && (change.action === "drop" || change.action === "rename")) {
    refuse(`${column} is a part of a list or a map; ${change.action} the whole of that`);
  }
  const replace = (next: NestedField): Fields =>
    within(columns, parents, (fields) => fields.map((one) => (one.id === field.id ? next : one)));
  switch (change.action) {
    case "drop":
      return within(columns, parents, (fields) => {
        if (fields.length === 1) refuse(`${column} is the last of its ${parents.length > 0 ? "struct" : "table"}`);
        return fields.filter(({ id }) => id !== field.id);
      });
    case "rename":
      return replace({ ...field, name: change.to });
    case "makeOptional":
      return replace({ ...field, required: false });
    case "widen": {
      const { type, required } = parseType(change.type, () => 0);
      if (required && !field.required)
        refuse(`${column} cannot become required: earlier rows may have no value for it`);
      if (widens(field.type, type)) return replace({ ...field, type });
      return refuse(
        `${column} holds ${formatType(field.type)}, and cannot become ${formatType(type)}; only int to long, float to double, and a decimal to more digits of the same scale lose nothing`,
      );
    }
  }
}

function widens(from: IcebergType, to: IcebergType): boolean {
  if (typeof from !== "string" || typeof to !== "string") return false;
  const [before, after] = [parseDecimalType(from), parseDecimalType(to)];
  if (before && after) return before.scale === after.scale && before.precision <= after.precision;
  return sameType(from, to) || (from === "int" && to === "long") || (from === "float" && to === "double");
}

function isStruct(type: IcebergType | undefined): boolean {
  return typeof type === "object" && type.type === "struct";
}

function checkNotInKey(path: FieldPath, name: string): void {
  const isKey = ({ type }: NestedField, at: number): boolean =>
    typeof type !== "string" && type.type === "map" && type["key-id"] === path[at + 1]?.id;
  if (path.some(isKey)) refuse(`column ${quote(name)} is in the key of a map, which never changes`);
}

/** Changes the children of the last of `parents`, or the columns if there is none. */
function within(fields: Fields, [parent, ...rest]: FieldPath, change: (children: Fields) => Fields): Fields {
  if (!parent) return change(fields);
  const children = within(childrenOf(parent.type), rest, change);
  return fields.map((one) => (one.id === parent.id ? { ...one, type: withChildren(one.type, children) } : one));
}

function withChildren(type: IcebergType, children: Fields): IcebergType {
  if (typeof type === "string") return type;
  if (type.type === "struct") return { ...type, fields: children };
  const { type: content, required } = children.at(-1)!;
  if (type.type === "list") return { ...type, element: content, "element-required": required };
  return { ...type, value: content, "value-required": required };
}
