// Columns as people write them: `id long not null, tags list<string>, place struct<city string, zip int>`.
import { quote, refuse } from "../../base/errors.js";
import { MAX_DECIMAL_PRECISION } from "../decimal.js";
import { MAX_TYPE_DEPTH } from "../metadata-shapes.js";
import { type IcebergType, isOpaqueType, isPrimitiveType, type NestedField, type PrimitiveType } from "../schema.js";

const ALIASES = new Map<string, PrimitiveType>([
  ["integer", "int"],
  ["bigint", "long"],
  ["real", "float"],
  ["bool", "boolean"],
  ["text", "string"],
  ["varchar", "string"],
  ["timestamp_ntz", "timestamp"],
]);
const TYPES =
  "boolean, int, long, float, double, decimal(P, S), date, time, timestamp, timestamptz, string, uuid, fixed[N], binary, " +
  "list<T>, map<K, V> or struct<name T, ...>";
const PLAIN_NAME = /[^\s:,<>"]+/y;
const QUOTED_NAME = /"(?:[^"]|"")+"/y;

/** One or more columns, with commas between them. `nextId` numbers each field. */
export function parseColumns(text: string, nextId: () => number): NestedField[] {
  const parser = new Parser(text, nextId);
  return parser.whole(parser.fields(0));
}

/** A type, perhaps followed by `not null`. */
export function parseType(text: string, nextId: () => number): { type: IcebergType; required: boolean } {
  const parser = new Parser(text, nextId);
  return parser.whole(parser.member(0));
}

/** As `parseType` reads it. */
export function formatType(type: IcebergType, required = false): string {
  return formatBare(type) + (required ? " not null" : "");
}

function formatBare(type: IcebergType): string {
  if (typeof type === "string") return type;
  if (type.type === "list") return `list<${formatType(type.element, type["element-required"])}>`;
  if (type.type === "map") return `map<${formatBare(type.key)}, ${formatType(type.value, type["value-required"])}>`;
  const nameOf = (name: string): string => (/^[^\s:,<>"]+$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
  return `struct<${type.fields.map((field) => `${nameOf(field.name)} ${formatType(field.type, field.required)}`).join(", ")}>`;
}

class Parser {
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly nextId: () => number,
  ) {}

  whole<Parsed>(parsed: Parsed): Parsed {
    return this.take(/$/y) === undefined ? this.fail('"not null", a comma or the end') : parsed;
  }

  fields(depth: number): NestedField[] {
    const fields: NestedField[] = [];
    do {
      const quoted = this.take(QUOTED_NAME)?.slice(1, -1).replaceAll('""', '"');
      const name = quoted ?? this.take(PLAIN_NAME) ?? this.fail("a name");
      this.take(/:/y);
      fields.push({ id: this.nextId(), name, ...this.member(depth) });
    } while (this.take(/,/y));
    return fields;
  }

  member(depth: number): { required: boolean; type: IcebergType } {
    const type = this.type(depth);
    return { required: this.take(/not\s+null\b|required\b/iy) !== undefined, type };
  }

  private type(depth: number): IcebergType {
    const kind = this.take(/(?:list|array|map|struct)\b/iy)?.toLowerCase();
    if (kind === undefined) return this.primitive();
    if (depth === MAX_TYPE_DEPTH) refuse(`types may lie within each other to a depth of ${MAX_TYPE_DEPTH}`);
    this.expect("<");
    const type = this.nested(kind, depth + 1);
    this.expect(">");
    return type;
  }

  private nested(kind: string, depth: number): IcebergType {
    if (kind === "struct") return { type: "struct", fields: this.fields(depth) };
    const id = this.nextId();
    const first = this.member(depth);
    if (kind !== "map") {
      return { type: "list", "element-id": id, element: first.type, "element-required": first.required };
    }
    this.expect(",");
    const valueId = this.nextId();
    const { type: value, required } = this.member(depth);
    return { type: "map", "key-id": id, key: first.type, "value-id": valueId, value, "value-required": required };
  }

  private primitive(): PrimitiveType {
    const start = this.at;
    const written = this.take(/\w+(?:\s*[([][\d\s,]*[)\]])?/y)?.toLowerCase() ?? "";
    const [, name = "", first, second = "0"] = /^(\w+)(?:\s*.\s*(\d+)\s*(?:,\s*(\d+)\s*)?.)?$/.exec(written) ?? [];
    const isDecimal = name === "decimal" || name === "numeric";
    let type: string = ALIASES.get(name) ?? name;
    // Iceberg's strings have no length, so it is dropped, as in Spark.
    if (first !== undefined && name !== "varchar")
      type = isDecimal ? `decimal(${first}, ${second})` : `${name}[${first}]`;
    // The types of version 3 are not among those that Serac writes.
    if (isPrimitiveType(type) && !isOpaqueType(type) && !/_ns$|^unknown$/.test(type)) return type;
    this.at = start;
    if (isDecimal) this.fail(`decimal(P, S), with P from 1 to ${MAX_DECIMAL_PRECISION} and S from 0 to P,`);
    return this.fail("a type", `; use ${TYPES}, and put a name that holds a space in double quotes`);
  }

  private take(token: RegExp): string | undefined {
    while (/\s/.test(this.text[this.at] ?? "")) this.at++;
    token.lastIndex = this.at;
    const found = token.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  private expect(mark: string): void {
    if (this.take(new RegExp(mark, "y")) === undefined) this.fail(quote(mark));
  }

  private fail(wanted: string, advice = ""): never {
    const rest = this.text.slice(this.at).trim();
    return refuse(`${quote(this.text)} needs ${wanted} ${rest ? `at ${quote(rest)}` : "at its end"}${advice}`);
  }
}
