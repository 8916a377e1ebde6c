// Random tables, and random conditions in the part of SQL that means the same here and in DuckDB.
import type { Json, JsonObject } from "../../../src/base/json.js";
import { type Random, randomBelow, seededRandom } from "../../../src/base/random.js";
import type { Metadata } from "../../../src/vectors/row.js";

export interface Case {
  /** Parameters are written `$p0`, as DuckDB has them. */
  readonly where: string;
  readonly params: JsonObject;
  /** It looks at values that JSON has no number for. */
  readonly needsSchema: boolean;
}

const ORDERED = ["2023-11-30", "2023-12-31", "2024-01-01", "2024-01-31", "2024-02-29", "2024-03-01", "2024-03-31"];
const DAYS = ["1969-12-31", "1970-01-01", ...ORDERED, ...ORDERED];
const CLOCKS = ["00:00:00", "00:00:00.000001", "00:30:00", "12:00:00.5", "23:30:00", "23:59:59.999999"];
const ZONES = ["Z", "+00:00", "+01:00", "-05:00", "+05:30", "+14:00"];
const LETTERS = [..."aaabbAB%_'!\\ éÉİiΣσςｱ😀\n"];
const LONGS = [0, 1, 2, 3, 9, 10, 11, -1, -10, -11, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];
const DOUBLES = [0, -0, 0.1, 0.5, 1, -1.5, 2, 1e-7, 123456.789, 1e20, -1e300];
const DECIMALS = [0, 0.1, 0.11, -0.1, 0.99, 1, 12.5, -12.5, 9999999.99];
const OPERATORS = ["=", "=", "<>", "!=", "<", "<=", ">", ">="];
const INTERVALS = ["'1 month'", "'1 year 2 months'", "'30 minutes'", "1 day", "'2' months", "'1 day 01:00:00'"];

type Kind = "string" | "long" | "double" | "special" | "boolean" | "date" | "timestamp" | "decimal";

export const COLUMNS: readonly { name: string; type: string; kind: Kind }[] = [
  { name: "customer", type: "string", kind: "string" },
  { name: 'say "hi"', type: "string", kind: "string" },
  { name: "imageId", type: "long", kind: "long" },
  { name: "a.b", type: "long", kind: "long" },
  { name: "größe", type: "double", kind: "double" },
  { name: "score", type: "double", kind: "special" },
  { name: "__proto__", type: "boolean", kind: "boolean" },
  { name: "date", type: "date", kind: "date" },
  { name: "opened", type: "timestamp", kind: "timestamp" },
  { name: "price", type: "decimal(9,2)", kind: "decimal" },
  { name: "tags", type: "list<string>", kind: "string" },
  { name: "ids", type: "list<long>", kind: "long" },
  { name: "days", type: "list<date>", kind: "date" },
  { name: "costs", type: "list<decimal(9,2)>", kind: "decimal" },
];

const literal = (value: Json): string => (typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : `${value}`);

export class CaseMaker {
  private readonly random: Random;
  private params: JsonObject = {};
  private needsSchema = false;

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  /** Runs of rows are alike, so that statistics have something to rule out. Only undeclared lists can hold NULL. */
  rows(count: number, hasNullElements: boolean): { key: string; metadata: Metadata }[] {
    const held = new Map<string, Json | undefined>();
    return Array.from({ length: count }, (_, i) => {
      for (const { name, type, kind } of COLUMNS) {
        if (!this.chance(i % 8 === 0 ? 1 : 0.3)) continue;
        const element = (): Json => (hasNullElements && this.chance(0.2) ? null : this.value(kind));
        const value = type.startsWith("list") ? this.several(0, 3, element) : this.value(kind);
        held.set(name, this.chance(0.2) ? this.pick([null, undefined]) : value);
      }
      const entries = [...held].flatMap(([name, value]) => (value === undefined ? [] : [[name, value] as const]));
      return { key: `k${String(i).padStart(3, "0")}`, metadata: Object.fromEntries(entries) };
    });
  }

  case(): Case {
    [this.params, this.needsSchema] = [{}, false];
    const where = this.condition(this.pick([0, 0, 1, 2, 3]), true);
    return { where, params: this.params, needsSchema: this.needsSchema };
  }

  private chance(share: number): boolean {
    return this.random() < share;
  }

  private pick<Item>(items: readonly Item[]): Item {
    return items[randomBelow(this.random, items.length)]!;
  }

  private several<Item>(least: number, most: number, make: () => Item): Item[] {
    return Array.from({ length: least + randomBelow(this.random, most - least + 1) }, make);
  }

  private not(): string {
    return this.pick(["", "NOT "]);
  }

  private value(kind: Kind): Json {
    if (kind === "string") return this.several(0, 3, () => this.pick(LETTERS.slice(0, this.pick([5, 99])))).join("");
    if (kind === "timestamp") return `${this.pick(DAYS)}T${this.pick(CLOCKS)}${this.pick(ZONES)}`;
    if (kind === "special" && this.chance(0.4)) return this.pick(["NaN", "NaN", "Infinity", "-Infinity"]);
    const pools = { long: LONGS, double: DOUBLES, special: DOUBLES, decimal: DECIMALS, date: DAYS };
    return kind === "boolean" ? this.chance(0.5) : this.pick<Json>(pools[kind]);
  }

  private parameter(value: Json): string {
    const name = `p${Object.keys(this.params).length}`;
    this.params[name] = value;
    return `$${name}`;
  }

  /** `isTyped` for where DuckDB would not give a bare string the type of the other side. */
  private constant(kind: Kind, isTyped = false): string {
    if (this.chance(0.04)) return "NULL";
    const value = this.value(kind);
    const text = literal(value);
    if (kind === "date" || kind === "timestamp") {
      const type = kind === "date" ? "DATE" : "TIMESTAMPTZ";
      if (this.chance(0.4)) return isTyped ? `${type} ${text}` : text;
      if (kind === "date" && isTyped) return `${this.parameter(value)}::date`;
      return this.time();
    }
    if (kind === "special" && typeof value === "string") return `${text}::double`;
    if (kind === "double" || kind === "special") return Number(value).toExponential();
    if (kind === "decimal" && this.chance(0.3)) return (Number(value) + this.pick([0.001, -0.001])).toFixed(3);
    if (typeof value === "number" && kind === "long" && this.chance(0.2)) return `${value}.5`;
    return kind !== "decimal" && this.chance(0.2) ? this.parameter(value) : text;
  }

  private time(): string {
    const [day, clock] = [this.pick(DAYS), this.pick(CLOCKS)];
    const start = this.pick([
      () => `DATE '${day}'`,
      () => `TIMESTAMP '${day} ${clock}'`,
      () => `CAST(${this.parameter(this.value("timestamp"))} AS TIMESTAMP WITH TIME ZONE)`,
      () => `TIMESTAMPTZ '${day} ${clock} ${this.pick(["Europe/Paris", "America/New_York", "Asia/Kolkata"])}'`,
    ])();
    return this.chance(0.4) ? `${start} ${this.pick(["+", "-"])} INTERVAL ${this.pick(INTERVALS)}` : start;
  }

  private condition(depth: number, mayTestUnknown: boolean): string {
    if (depth === 0) return this.check();
    const inner = (may = mayTestUnknown): string => `(${this.condition(randomBelow(this.random, depth), may)})`;
    const roll = this.random();
    if (roll < 0.15) return `NOT ${inner()}`;
    if (roll < 0.25) return `${inner()} IS ${this.not()}${this.pick(["TRUE", "FALSE"])}`;
    if (roll < 0.3 && mayTestUnknown) return `${inner(false)} IS ${this.not()}NULL`;
    const item = (): string => this.not() + (this.chance(0.5) ? inner() : this.check());
    return this.several(2, 3, item).reduce((left, right) => `${left} ${this.pick(["AND", "OR"])} ${right}`);
  }

  private check(): string {
    if (this.chance(0.03)) return this.pick(["TRUE", "FALSE", "NULL", "1 = 1", "2 < 1.5", "'a' IN ('b', NULL)"]);
    if (this.chance(0.04)) return `key ${this.pick([...OPERATORS, "LIKE"])} 'k0${this.pick(["07", "33", "4%", "_1"])}'`;
    const { name, type, kind } = this.pick(COLUMNS);
    this.needsSchema ||= kind === "special";
    const field = /[". ]/.test(name) || this.chance(0.3) ? `"${name.replaceAll('"', '""')}"` : name;
    if (this.chance(0.08)) return `${field} IS ${this.not()}NULL`;
    if (type.startsWith("list")) return this.listCheck(field, kind);
    if (kind === "string" && this.chance(0.5)) return this.likeCheck(field);
    if (kind === "boolean" && this.chance(0.5)) return field + this.pick(["", " IS TRUE", " IS NOT FALSE"]);
    const one = (): string => this.constant(kind);
    const compared = (): string => `${field} ${this.pick(OPERATORS)} ${one()}`;
    return this.pick([
      compared,
      compared,
      () => `${one()} ${this.pick(OPERATORS)} ${field}`,
      () => `${compared()} ${this.pick(["AND", "OR"])} ${compared()}`,
      () => `${field} ${this.not()}BETWEEN ${this.constant(kind, true)} AND ${this.constant(kind, true)}`,
      () => `${field} ${this.not()}IN (${this.several(1, 4, () => this.constant(kind, true)).join(", ")})`,
      () => `${field} ${this.pick(["= ANY", "<> ALL"])}(${this.array(kind)})`,
      () => `${field} IS ${this.not()}DISTINCT FROM ${one()}`,
    ])();
  }

  private array(kind: Kind): string {
    if ((kind === "string" || kind === "long") && this.chance(0.4))
      return this.parameter(this.several(0, 3, () => this.value(kind)));
    return `${this.pick(["", "ARRAY"])}[${this.several(0, 3, () => this.constant(kind, true)).join(", ")}]`;
  }

  private listCheck(field: string, kind: Kind): string {
    return this.pick([
      () => `${this.constant(kind, true)} ${this.pick(OPERATORS)} ${this.pick(["ANY", "ANY", "ALL"])}(${field})`,
      () => `${this.pick(["list_contains", "array_contains", "list_has"])}(${field}, ${this.constant(kind, true)})`,
      () => `${field} ${this.pick(["@>", "&&"])} ${this.array(kind)}`,
      () => `${this.array(kind)} ${this.pick(["<@", "&&"])} ${field}`,
      () => `${this.pick(["list_has_all", "array_has_any"])}(${field}, ${this.array(kind)})`,
    ])();
  }

  private likeCheck(field: string): string {
    const escape = this.pick(["", "", "!", "\\"]);
    const part = (): string => {
      const letter = this.pick(this.chance(0.5) ? LETTERS : [..."%%%_ab"]);
      return letter === escape || this.chance(0.2) ? escape + letter : letter;
    };
    const pattern = this.several(0, 4, part).join("");
    const written = this.chance(0.2) ? this.parameter(pattern) : literal(pattern);
    return `${field} ${this.not()}${this.pick(["LIKE", "ILIKE"])} ${written}${escape && ` ESCAPE '${escape}'`}`;
  }
}
