// Fields by the dotted names that engines know them by, such as `place.zip` or `visits.element.at`.
import { quote, refuse } from "../../base/errors.js";
import { suggestName } from "../../base/nearest-name.js";
import { splitDotted } from "../catalog/names.js";
import { childrenOf, type NestedField } from "../schema.js";

/** From a column to a field within it. A list's `element`, and a map's `key` and `value`, are steps. */
export type FieldPath = readonly NestedField[];

export function allPathsOf(fields: readonly NestedField[], parents: FieldPath = []): FieldPath[] {
  return fields.flatMap((field) => {
    const path = [...parents, field];
    return [path, ...allPathsOf(childrenOf(field.type), path)];
  });
}

export function nameOfPath(path: FieldPath): string {
  return path.map(({ name }) => name).join(".");
}

export function findPath(columns: readonly NestedField[], name: string): FieldPath {
  const paths = allPathsOf(columns);
  const found = paths.find((path) => nameOfPath(path) === name) ?? followParts(columns, splitDotted(name));
  return found ?? refuse(`the table has no column ${quote(name)}${suggestName(name, paths.map(nameOfPath))}`);
}

/** The step into a list's element or a map's value may be left out. */
export function followParts(fields: readonly NestedField[], parts: readonly string[]): FieldPath | undefined {
  const path: NestedField[] = [];
  for (const part of parts) {
    const parent = path.at(-1);
    let field = (parent ? childrenOf(parent.type) : fields).find(({ name }) => name === part);
    const inner = parent && contentOf(parent);
    if (!field && inner) {
      path.push(inner);
      field = childrenOf(inner.type).find(({ name }) => name === part);
    }
    if (!field) return undefined;
    path.push(field);
  }
  return path;
}

/** A list's element or a map's value. */
export function contentOf({ type }: NestedField): NestedField | undefined {
  return typeof type === "string" || type.type === "struct" ? undefined : childrenOf(type).at(-1);
}

/** Iceberg's Java library cannot load a table in which two fields have one dotted name. */
export function checkDottedNames(columns: readonly NestedField[]): void {
  const names = new Set<string>();
  for (const path of allPathsOf(columns)) {
    const name = nameOfPath(path);
    const own = path.at(-1)!.name;
    if (own === "" || !own.isWellFormed())
      refuse(`a column's name must be valid Unicode, and not empty: ${quote(name)}`);
    if (names.has(name)) refuse(`the table would have two columns named ${quote(name)}`);
    names.add(name);
  }
}
