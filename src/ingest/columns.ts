// Which columns of the input hold the text and the key.
import { quote, SeracError } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";

export interface Column {
  readonly name: string;
  /** The names that it goes by in the input, such as "text" in one file and "Text" in another. */
  readonly spellings: readonly string[];
}

export interface Columns {
  readonly text: Column;
  /** Without one, a row's key is a hash of its content. */
  readonly key?: Column;
}

export interface ColumnNames {
  readonly text?: string;
  readonly key?: string;
  /** What the index already embeds, if it exists. */
  readonly indexTextField?: string;
}

interface Tally {
  /** Those under which some row has a value other than null. */
  readonly spellings: Set<string>;
  /** Some row has two of the spellings, so they are different columns. */
  areDistinct: boolean;
  lastRow: number;
}

const TEXT_NAMES = ["text", "content", "body"];
const KEY_NAMES = ["id", "_id", "key"];
const MAX_TRACKED = 10_000;
const MAX_LISTED = 20;

export function foldName(name: string): string {
  return name.normalize().trim().toLowerCase();
}

/** Learns an input's columns from its rows, in bounded memory. */
export class ColumnSurvey {
  rows = 0;
  /** By folded name. */
  private readonly tallies = new Map<string, Tally>();
  /** By exact name. */
  private readonly textLengths = new Map<string, number>();
  private readonly sought: ReadonlySet<string>;

  constructor(private readonly wanted: ColumnNames) {
    const { text = "", key = "", indexTextField = "" } = wanted;
    this.sought = new Set([...TEXT_NAMES, ...KEY_NAMES, text, key, indexTextField].map(foldName));
  }

  add(fields: JsonObject): void {
    this.rows++;
    for (const [name, value] of Object.entries(fields)) {
      const folded = foldName(name);
      const isTracked = this.textLengths.has(name) || this.textLengths.size < MAX_TRACKED || this.sought.has(folded);
      if (!isTracked) continue;
      const tally = this.tallies.get(folded) ?? { spellings: new Set(), areDistinct: false, lastRow: 0 };
      this.tallies.set(folded, tally);
      tally.areDistinct ||= tally.lastRow === this.rows;
      tally.lastRow = this.rows;
      if (value !== null) tally.spellings.add(name);
      this.textLengths.set(name, (this.textLengths.get(name) ?? 0) + (typeof value === "string" ? value.length : 0));
    }
  }

  choose(): Columns {
    const { indexTextField, ...wanted } = this.wanted;
    const key = wanted.key === undefined ? this.findAny(KEY_NAMES) : this.require(wanted.key, "given by --key");
    if (wanted.text !== undefined) return { key, text: this.require(wanted.text, "given by --text") };
    if (indexTextField !== undefined) return { key, text: this.require(indexTextField, "which the index embeds") };
    const text = TEXT_NAMES.map((name) => this.find(name)).find((column) => column && this.textLengthOf(column) > 0);
    return { key, text: text ?? this.wordiest(key) };
  }

  private find(name: string): Column | undefined {
    const { spellings: found = [], areDistinct } = this.tallies.get(foldName(name)) ?? {};
    const spellings = [...found];
    if (spellings.includes(name)) return { name, spellings: areDistinct ? [name] : spellings };
    if (spellings.length > 1 && areDistinct) {
      refuse(`${quote(name)} could be column ${spellings.map(quote).join(" or ")}; name one with --text or --key`);
    }
    return spellings[0] === undefined ? undefined : { name: spellings[0], spellings };
  }

  private findAny([name, ...rest]: readonly string[]): Column | undefined {
    return name === undefined ? undefined : (this.find(name) ?? this.findAny(rest));
  }

  private require(name: string, origin: string): Column {
    return this.find(name) ?? refuse(`no row has a value in column ${quote(name)}, ${origin}; ${this.listing()}`);
  }

  private wordiest(key: Column | undefined): Column {
    const [best] = [...this.textLengths]
      .filter(([name, length]) => length > 0 && !key?.spellings.includes(name))
      .sort((a, b) => b[1] - a[1]);
    return best ? this.find(best[0])! : refuse(`found no column of text to embed; ${this.listing()}`);
  }

  private textLengthOf({ spellings }: Column): number {
    return spellings.reduce((sum, name) => sum + (this.textLengths.get(name) ?? 0), 0);
  }

  private listing(): string {
    const names = [...this.textLengths.keys()];
    if (names.length === 0) return "the rows are empty";
    return `the columns are ${names.slice(0, MAX_LISTED).map(quote).join(", ")}${names.length > MAX_LISTED ? " and more" : ""}`;
  }
}

function refuse(message: string): never {
  throw new SeracError("invalid", message);
}
