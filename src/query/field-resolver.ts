import { quote, SeracError } from "../base/errors.js";
import { suggestName } from "../base/nearest-name.js";
import type { ColumnType } from "../vectors/fields/column-types.js";
import { type FieldKinds, type FieldTally, KIND } from "../vectors/fields/field-kinds.js";
import { declaredTypes } from "../vectors/fields/schema.js";
import type { TableColumns } from "../vectors/fields/table-columns.js";
import type { IndexDefinition } from "../vectors/root.js";
import { ALWAYS, ANY_TERM, anyOf, type Predicate, ROW_KEY, type Test } from "./predicate.js";

/** What is known of a field. With neither property, nothing is: any comparison is allowed, and may find no term. */
export interface FieldInfo {
  /** Every value of a declared field has this type. */
  readonly declared?: ColumnType;
  /** For other fields, what rows have held. Both are 0 if that was only null. */
  readonly kinds?: FieldKinds;
  /** For messages, the type that the field has in its table. */
  readonly tableType?: string;
  /** For a table's column that is no field of the index's rows: the rows in which it is not null. */
  readonly presence?: Predicate;
}

/** What a condition's names are looked up in: an index or a table. */
export interface FieldScope {
  /** The field that a name stands for. */
  fieldNamed(name: string): Test["field"];
  resolveFilterable(name: string): FieldInfo;
}

/** The fields that an answer is to have, and whether the vector is among them. */
export interface Selected {
  readonly fields: readonly string[];
  readonly hasVector: boolean;
}

const MAX_WARNINGS = 5;
const NO_COLUMNS: TableColumns = { types: [], structs: [] };
const columnInfos = new WeakMap<TableColumns, ReadonlyMap<string, FieldInfo>>();

function infosOf(columns: TableColumns): ReadonlyMap<string, FieldInfo> {
  if (!columnInfos.has(columns)) {
    const infos = new Map<string, FieldInfo>(columns.types.map(({ name, type }) => [name, { declared: type }]));
    const kinds = [KIND.object, 0] as const;
    const has = (field: string): Test => ({
      kind: "test",
      field,
      reading: "shape",
      scope: "value",
      condition: ANY_TERM,
    });
    for (const { name, fields } of columns.structs)
      infos.set(name, { kinds, tableType: "struct", presence: anyOf(fields.map(has)) });
    if (columns.vector !== undefined) infos.set(columns.vector, { kinds, tableType: "vector", presence: ALWAYS });
    columnInfos.set(columns, infos);
  }
  return columnInfos.get(columns)!;
}

/** Looks up the fields that one request names, and collects the warnings about them. */
export class FieldResolver implements FieldScope {
  readonly warnings: string[] = [];
  /** Names that may or may not be fields: the index has more than it keeps track of, or the view is restricted. */
  readonly unverified = new Set<string>();
  private readonly unknown = new Set<string>();
  private readonly index: string;
  private readonly definition: IndexDefinition;
  private readonly tallies: readonly FieldTally[];
  private readonly columns: TableColumns;

  /** The tallies, together, have the fields of all rows. */
  constructor(index: string, definition: IndexDefinition, tallies: readonly FieldTally[], columns = NO_COLUMNS) {
    this.index = index;
    this.definition = definition;
    this.tallies = tallies;
    this.columns = columns;
  }

  /** Whether the field is declared, or a row is known to have had it. */
  has(name: string): boolean {
    if (infosOf(this.columns).has(name)) return true;
    return declaredTypes(this.definition.schema).has(name) || this.tallies.some(({ kinds }) => kinds.has(name));
  }

  fieldNamed(name: string): Test["field"] {
    return name === "_key" || (name === "key" && !this.has(name)) ? ROW_KEY : name;
  }

  /** For a field by which rows are filtered, grouped or counted. */
  resolveFilterable(name: string): FieldInfo {
    if (!this.definition.nonFilterableFields.includes(name)) return this.resolve(name);
    throw new SeracError(
      "invalid",
      `Invalid filter: field ${quote(name)} is non-filterable in index ${quote(this.index)}`,
    );
  }

  /** An unknown field gives a warning or, under a strict schema, an error. */
  resolve(name: string): FieldInfo {
    const { schema } = this.definition;
    const types = declaredTypes(schema);
    const declared = types.get(name);
    if (declared) return { declared };
    const column = infosOf(this.columns).get(name);
    if (column) return column;
    if (schema?.strict) {
      throw new SeracError(
        "invalid",
        `the strict schema of index ${quote(this.index)} has no field ${quote(name)}${suggestName(name, types.keys())}`,
      );
    }
    const { tallies } = this;
    if (tallies.some((tally) => tally.mayHaveMissed(name))) {
      if (!this.has(name)) this.unverified.add(name);
      return {};
    }
    let kinds: FieldKinds | undefined;
    for (const tally of tallies) {
      const more = tally.kinds.get(name);
      if (more) kinds = kinds ? [kinds[0] | more[0], kinds[1] | more[1]] : more;
    }
    if (kinds) return { kinds };

    this.warnOf(name);
    return {};
  }

  /** An answer has the key anyway. A table's struct stands for the fields within it. */
  resolveSelected(names: readonly string[]): Selected {
    for (const name of names) if (name !== "key" && name !== "_key") this.resolve(name);
    const { structs, vector } = this.columns;
    return {
      fields: names.flatMap((name) => structs.find((struct) => struct.name === name)?.fields ?? name),
      hasVector: names.some((name) => name === vector),
    };
  }

  /** Says that no row has a field. `other` is one that rows have, though the tallies may not know it. */
  warnOf(name: string, other?: string): void {
    if (this.unknown.has(name) || this.unknown.add(name).size > MAX_WARNINGS) return;
    const known = [
      ...declaredTypes(this.definition.schema).keys(),
      ...this.tallies.flatMap(({ kinds }) => [...kinds.keys()]),
      ...(other === undefined ? [] : [other]),
    ];
    this.warnings.push(`no row has a field ${quote(name)}, so it counts as NULL${suggestName(name, known)}`);
  }
}
