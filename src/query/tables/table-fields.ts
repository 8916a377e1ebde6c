import { quote, refuse } from "../../base/errors.js";
import { suggestName } from "../../base/nearest-name.js";
import { type FlatField, flattenFields } from "../../tables/json/flat-fields.js";
import { describeType, type NestedField } from "../../tables/schema.js";
import { KIND } from "../../vectors/fields/field-kinds.js";
import type { FieldInfo, FieldScope } from "../field-resolver.js";
import { comparedAs } from "./column-type.js";

const fieldsByColumns = new WeakMap<readonly NestedField[], ReadonlyMap<string, FlatField>>();

export function fieldsByName(columns: readonly NestedField[]): ReadonlyMap<string, FlatField> {
  if (!fieldsByColumns.has(columns))
    fieldsByColumns.set(columns, new Map(flattenFields(columns).map((field) => [field.name, field])));
  return fieldsByColumns.get(columns)!;
}

/** Looks up the fields of a table that a request names. Unlike an index, a table has no key and no unknown field. */
export class TableFields implements FieldScope {
  private readonly fields: ReadonlyMap<string, FlatField>;

  /** `table` is its name in messages. In a subquery, `alias` may stand before a column's name. */
  constructor(
    readonly table: string,
    columns: readonly NestedField[],
    private readonly alias?: string,
  ) {
    this.fields = fieldsByName(columns);
  }

  has(name: string): boolean {
    return this.fields.has(name);
  }

  fieldNamed(name: string): string {
    const { alias } = this;
    return alias !== undefined && !this.has(name) && name.startsWith(`${alias}.`) ? name.slice(alias.length + 1) : name;
  }

  columns(): FlatField[] {
    return [...this.fields.values()].filter(({ steps }) => steps.length === 0);
  }

  /** A column, or a field within its structs. */
  find(name: string): FlatField {
    const { fields, table, alias } = this;
    const own = this.fieldNamed(name);
    const field = fields.get(own);
    if (field) return field;
    const note = alias === undefined ? "" : ", and a subquery sees no other names";
    return refuse(`table ${quote(table)} has no column ${quote(own)}${note}${suggestName(own, fields.keys())}`);
  }

  resolveFilterable(name: string): FieldInfo {
    const { type } = this.find(name);
    const declared = comparedAs(type);
    const tableType = describeType(type);
    if (declared) return { declared, tableType };
    // A column of the type "unknown" is all null, and compares with anything.
    if (type === "unknown") return {};
    const isList = typeof type !== "string" && type.type === "list";
    return { kinds: isList ? [KIND.list, KIND.object] : [KIND.object, 0], tableType };
  }
}
