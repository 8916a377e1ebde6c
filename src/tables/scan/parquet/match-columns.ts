// Finds a table's fields among a file's columns.
import type { Cell } from "../../cell.js";
import type { ColumnNode } from "./file-metadata.js";
import type { NameMapping } from "./name-mapping.js";

export interface Matching {
  /** For columns without a field id. */
  readonly nameMapping?: NameMapping;
  /** Go by the mapping alone. */
  readonly ignoreFieldIds?: boolean;
  /** A mapped name that no column has takes one that differs only by case. */
  readonly ignoreCase?: boolean;
  /** By field id: what a field holds if no column has its id. It comes before the mapping and the field's default. */
  readonly constants?: ReadonlyMap<number, Cell>;
}

/** A column or group, with the mapping of what lies within it. */
export interface Match {
  readonly node: ColumnNode;
  readonly mapping: NameMapping;
}

/** Looks up the children of a group by field id. */
export function matcherWithin({ node, mapping }: Match, matching: Matching): (fieldId: number) => Match | undefined {
  const byId = new Map<number, ColumnNode>();
  const byName = new Map<string, ColumnNode>();
  for (const child of node.children) {
    if (child.fieldId === undefined || matching.ignoreFieldIds) byName.set(child.name, child);
    else byId.set(child.fieldId, child);
  }
  const byFoldedName = new Map(
    matching.ignoreCase ? [...byName].map(([name, child]) => [name.toLowerCase(), child]) : [],
  );
  const named = (names: readonly string[]): ColumnNode | undefined =>
    [...names.map((name) => byName.get(name)), ...names.map((name) => byFoldedName.get(name.toLowerCase()))].find(
      Boolean,
    );
  const mapped = new Map(mapping.map((field) => [field["field-id"], field]));
  return (fieldId) => {
    const { names = [], fields } = mapped.get(fieldId) ?? {};
    const child = byId.get(fieldId) ?? (matching.constants?.has(fieldId) ? undefined : named(names));
    return child && { node: child, mapping: fields ?? [] };
  };
}

/** A list's element, or a map's key or value, which are known by their place whatever the file calls them. */
export function partOf({ mapping }: Match, name: "element" | "key" | "value", node: ColumnNode): Match {
  return { node, mapping: mapping.find(({ names }) => names.includes(name))?.fields ?? [] };
}

/** The repeated group of a list or a map. */
export function repeatedChildOf({ children }: ColumnNode): ColumnNode | undefined {
  return children.length === 1 && children[0]!.isRepeated ? children[0] : undefined;
}

/** Parquet's rules of backward compatibility: in the old layouts, the repeated node is itself the element. */
export function elementOf(list: ColumnNode, repeated: ColumnNode): ColumnNode {
  const [only, ...others] = repeated.children;
  const isLegacyName = repeated.name === "array" || repeated.name === `${list.name}_tuple`;
  return !only || others.length > 0 || only.isRepeated || isLegacyName ? repeated : only;
}
