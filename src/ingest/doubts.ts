import { quote } from "../base/errors.js";
import { parseInstant } from "../base/instants.js";
import { cite, type Sighting } from "./cells/cell-tally.js";
import { readDate } from "./cells/dates.js";
import type { InputRecord } from "./formats/input-record.js";
import type { Plan } from "./plan.js";
import { foldName } from "./survey.js";
import type { InputRow } from "./to-row.js";

const MAX_TRACKED = 1000;
const MAX_DOUBTS = 5;
/** A column with more values than this, or longer ones, is not one of labels. */
const MAX_LABELS = 200;
const MAX_LABEL_LENGTH = 60;
const DECIMAL = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const DATE_NAME = /date(?:time)?$|^date/i;
/** A spreadsheet's numbers for the years 1954 to 2091. */
const SERIALS = { from: 20_000, to: 70_000 };

interface Seen {
  hasNumber: boolean;
  hasOnlySerials: boolean;
  /** The rest is about strings. */
  first?: Sighting;
  hasOnlyDecimals: boolean;
  hasOnlyDates: boolean;
  unusualDate?: Sighting;
  padded?: Sighting;
  /** Each label as it is written, and by what is left of it without case, accents' forms and a last period. */
  readonly labels: Set<string>;
  readonly folded: Map<string, string>;
  twins?: readonly [string, Sighting];
}

/** Notices metadata that is stored as it is, but that a filter would treat otherwise than its owner expects. */
export class Doubts {
  private readonly fields = new Map<string, Seen>();
  private readonly declared: readonly string[];

  constructor(private readonly plan: Plan) {
    this.declared = plan.schema?.columns.map(({ name }) => name).filter((name) => name !== plan.textField) ?? [];
  }

  add({ metadata = {} }: InputRow, record: InputRecord): void {
    for (const name of Object.keys(metadata)) {
      const value = metadata[name];
      const seen = this.fields.get(name) ?? this.track(name);
      if (!seen) continue;
      if (typeof value === "string") addString(seen, value, record);
      else if (typeof value === "number" || typeof value === "bigint") {
        seen.hasNumber = true;
        seen.hasOnlySerials &&= value >= SERIALS.from && value < SERIALS.to;
      }
    }
  }

  messages(): string[] {
    const messages: string[] = [];
    const spellings = new Map(this.declared.map((name) => [foldName(name), name]));
    for (const [name, seen] of this.fields) {
      const other = spellings.get(foldName(name)) ?? name;
      if (other !== name) messages.push(`columns ${quote(other)} and ${quote(name)} are two fields to a filter`);
      spellings.set(foldName(name), name);
      const doubt = (this.declared.includes(name) ? undefined : typeDoubtOf(name, seen)) ?? labelDoubtOf(seen);
      if (doubt) messages.push(`column ${quote(name)} ${doubt}`);
    }
    return messages.slice(0, MAX_DOUBTS);
  }

  /** No one filters by the key's column as a number, so it raises no doubt. */
  private track(name: string): Seen | undefined {
    const { columns, textField } = this.plan;
    if (this.fields.size >= MAX_TRACKED || columns.key?.spellings.includes(name) || name === textField)
      return undefined;
    const unrefuted = { hasOnlySerials: true, hasOnlyDecimals: true, hasOnlyDates: true };
    const seen: Seen = { hasNumber: false, ...unrefuted, labels: new Set(), folded: new Map() };
    this.fields.set(name, seen);
    return seen;
  }
}

function addString(seen: Seen, text: string, place: InputRecord): void {
  const sighting = { text, place };
  seen.first ??= sighting;
  // The plan has had its say on the types of cells.
  const isValue = place.separator === undefined;
  seen.hasOnlyDecimals &&= isValue && DECIMAL.test(text);
  seen.hasOnlyDates &&= isValue && readDate(text) !== undefined;
  if (seen.hasOnlyDates && parseInstant(text) === undefined) seen.unusualDate ??= sighting;
  if (text.length > MAX_LABEL_LENGTH || seen.labels.size > MAX_LABELS || seen.labels.has(text)) return;
  seen.labels.add(text);
  if (text !== text.trim()) seen.padded ??= sighting;
  const folded = foldName(text.normalize("NFKC")).replace(/\.$/, "");
  const twin = seen.folded.get(folded);
  if (twin === undefined) seen.folded.set(folded, text);
  else seen.twins ??= [twin, sighting];
}

function typeDoubtOf(name: string, seen: Seen): string | undefined {
  const { first, hasNumber, unusualDate } = seen;
  const declare = (type: string): string => `--column ${quote(`${name}:${type}`)}`;
  if (first && (hasNumber || seen.hasOnlyDecimals)) {
    const problem = hasNumber ? "strings among its numbers" : "its numbers in quotes";
    return `has ${problem}, first ${cite(first)}; a filter by number passes no string, but ${declare("double")} converts them`;
  }
  if (unusualDate && seen.hasOnlyDates) {
    const type = unusualDate.text.includes(":") ? "timestamp" : "date";
    return `has dates that are not in ISO form, first ${cite(unusualDate)}; they compare as text unless ${declare(type)} converts them`;
  }
  if (!hasNumber || !seen.hasOnlySerials || !DATE_NAME.test(name)) return undefined;
  return `has numbers that may be a spreadsheet's dates; ${declare("date")} converts them`;
}

function labelDoubtOf({ labels, padded, twins }: Seen): string | undefined {
  if (labels.size > MAX_LABELS) return undefined;
  if (padded) return `has spaces around a value, first ${cite(padded)}; they are kept, and a filter sees them`;
  return twins && `has ${quote(twins[0])} and also ${cite(twins[1])}, which are two values to a filter`;
}
