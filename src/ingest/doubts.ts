import { quote } from "../base/errors.js";
import { foldName } from "./columns.js";
import { describePlace, type Place } from "./source.js";
import type { TextRow } from "./to-row.js";

const MAX_TRACKED = 10_000;
const MAX_DOUBTS = 5;
const DECIMAL = /^-?(0|[1-9]\d*)(\.\d+)?$/;

interface Seen {
  hasNumber: boolean;
  firstString?: { readonly quoted: string; readonly place: Place };
  hasOnlyDecimals: boolean;
}

/** Notices metadata that is stored as it is, but that a filter would treat otherwise than its owner expects. */
export class Doubts {
  private readonly fields = new Map<string, Seen>();

  /** No one filters by the key's column as a number, so it raises no doubt. */
  constructor(private readonly keySpellings: readonly string[]) {}

  add({ metadata }: TextRow, { file, line }: Place): void {
    for (const [name, value] of Object.entries(metadata)) {
      if (!this.fields.has(name) && (this.fields.size >= MAX_TRACKED || this.keySpellings.includes(name))) continue;
      const seen = this.fields.get(name) ?? { hasNumber: false, hasOnlyDecimals: true };
      this.fields.set(name, seen);
      seen.hasNumber ||= typeof value === "number" || typeof value === "bigint";
      if (typeof value !== "string") continue;
      seen.firstString ??= { quoted: quote(value), place: { file, line } };
      seen.hasOnlyDecimals &&= DECIMAL.test(value);
    }
  }

  messages(): string[] {
    const messages: string[] = [];
    const spellings = new Map<string, string>();
    for (const [name, { hasNumber, firstString, hasOnlyDecimals }] of this.fields) {
      const other = spellings.get(foldName(name));
      if (other !== undefined) messages.push(`columns ${quote(other)} and ${quote(name)} are two fields to a filter`);
      spellings.set(foldName(name), name);
      if (!firstString || !(hasNumber || hasOnlyDecimals)) continue;
      messages.push(
        `column ${quote(name)} has ${hasNumber ? "strings among its numbers" : "its numbers in quotes"}, ` +
          `first ${firstString.quoted} at ${describePlace(firstString.place)}; a filter by number passes no string`,
      );
    }
    return messages.slice(0, MAX_DOUBTS);
  }
}
