import { quote } from "../base/errors.js";
import { isJsonObject } from "../base/json.js";
import type { InputRecord } from "./formats/input-record.js";
import { Profile } from "./profile.js";
import { refuse } from "./source.js";

export interface Column {
  readonly name: string;
  /** The names that it goes by in the input, such as "text" in one file and "Text" in another. */
  readonly spellings: readonly string[];
}

/** The names that differ only by letter case and spaces. */
interface Family {
  /** Those under which some row has a value other than null. */
  readonly spellings: Set<string>;
  /** Some row has two of the spellings, so they are different columns. */
  areDistinct: boolean;
  lastRow: number;
}

const MAX_TRACKED = 10_000;
const MAX_LISTED = 20;

export function foldName(name: string): string {
  return name.normalize().trim().replace(/\s+/g, " ").toLowerCase();
}

/** Learns an input's columns from its rows, in bounded memory. */
export class Survey {
  rows = 0;
  exportedRows = 0;
  /** The length of the first exported vector. */
  exportedDimension: number | undefined;
  /** A field of the first row that holds objects, as the rows of a wrapped reply are. */
  nestedRows: string | undefined;
  /** By exact name, in the order of their first appearance. */
  readonly profiles = new Map<string, Profile>();
  readonly separators = new Set<string>();
  private readonly families = new Map<string, Family>();
  private readonly familiesByName = new Map<string, Family>();
  private readonly sought: ReadonlySet<string>;
  private readonly declared: ReadonlySet<string>;
  private lastHeader: InputRecord["header"];
  private lastTypes: InputRecord["types"];

  /** The `sought` columns are tracked however many others there are. `declared` are those of --column. */
  constructor(sought: readonly string[], declared: readonly string[]) {
    this.sought = new Set(sought.map(foldName));
    this.declared = new Set(declared.map(foldName));
  }

  add(record: InputRecord): void {
    const { fields, separator, header, types, exported } = record;
    this.rows++;
    if (exported) this.exportedRows++;
    this.exportedDimension ??= exported?.vector.length;
    if (separator !== undefined) this.separators.add(separator);
    // A column that its file names is one even if all its values are null.
    if (header !== this.lastHeader) {
      header?.forEach((name) => this.track(name));
      this.lastHeader = header;
    }
    if (types !== this.lastTypes) {
      types?.forEach((type, name) => this.track(name) && (this.profiles.get(name)!.valueType ??= type));
      this.lastTypes = types;
    }
    for (const name of Object.keys(fields)) {
      const value = fields[name] ?? null;
      const family = this.familiesByName.get(name) ?? this.track(name);
      if (!family) continue;
      family.areDistinct ||= family.lastRow === this.rows;
      family.lastRow = this.rows;
      // An export keeps its nulls, which a declared column would drop.
      if (value === null && exported) this.profiles.get(name)!.hasUntypedValues = true;
      if (value === null) continue;
      family.spellings.add(name);
      this.profiles.get(name)!.add(name, value, record);
      if (this.rows === 1 && Array.isArray(value) && isJsonObject(value[0])) this.nestedRows ??= name;
    }
  }

  /** Letter case and spaces do not matter, unless they tell two columns apart. */
  find(name: string): Column | undefined {
    const { spellings: found = [], areDistinct } = this.families.get(foldName(name)) ?? {};
    const spellings = [...found];
    if (spellings.includes(name)) return { name, spellings: areDistinct ? [name] : spellings };
    if (spellings.length > 1 && areDistinct) {
      refuse(`${quote(name)} could be column ${spellings.map(quote).join(" or ")}; give the flag its exact name`);
    }
    return spellings[0] === undefined ? undefined : { name: spellings[0], spellings };
  }

  /** The name of such a column, if it has no value in any row. */
  findEmpty(name: string): string | undefined {
    if (this.families.get(foldName(name))?.spellings.size !== 0) return undefined;
    return this.profiles.has(name) ? name : [...this.profiles.keys()].find((own) => foldName(own) === foldName(name));
  }

  require(name: string, origin: string): Column {
    return this.find(name) ?? refuse(`no row has a value in column ${quote(name)}, ${origin}; ${this.listing()}`);
  }

  profilesOf({ spellings }: Column): Profile[] {
    return spellings.map((name) => this.profiles.get(name)!);
  }

  listing(): string {
    const names = [...this.profiles.keys()];
    if (names.length === 0) return "the rows are empty";
    const more = names.length > MAX_LISTED ? " and more" : "";
    return `the columns are ${names.slice(0, MAX_LISTED).map(quote).join(", ")}${more}`;
  }

  private track(name: string): Family | undefined {
    if (this.profiles.has(name)) return this.familiesByName.get(name);
    const folded = foldName(name);
    if (this.profiles.size >= MAX_TRACKED && !this.sought.has(folded)) return undefined;
    const family = this.families.get(folded) ?? { spellings: new Set(), areDistinct: false, lastRow: 0 };
    this.families.set(folded, family);
    this.familiesByName.set(name, family);
    this.profiles.set(name, new Profile(this.declared.has(folded)));
    return family;
  }
}
