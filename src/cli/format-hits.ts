import { type Json, stringifyJson } from "../base/json.js";
import type { QueryHit } from "../engine/operations.js";
import { printable } from "./terminal-text.js";

const MAX_TEXT_LENGTH = 400;
const MAX_VALUE_LENGTH = 80;
const MAX_FIELDS = 20;

/** A ranked list for people to read. Whatever is stored is indented, so it cannot pass for a hit of its own. */
export function formatHits(hits: readonly QueryHit[], columns: number): string {
  const rankWidth = String(hits.length).length;
  const indent = " ".repeat(rankWidth + 2);
  const width = columns - indent.length;
  const entries = hits.map((hit, i) => {
    const heading = `${String(i + 1).padStart(rankWidth)}. ${printable(hit.key)}  (distance ${hit.distance.toFixed(3)})`;
    const words = hit.text ? excerpt(hit.text, MAX_TEXT_LENGTH).split(" ") : [];
    const body = [...wrap(words, " ", width), ...wrap(fieldsOf(hit), " | ", width)];
    return [heading, ...body.map((line) => indent + line), ""].join("\n");
  });
  return entries.join("\n");
}

/** Leaves out the fields that only repeat the key or the text. */
function fieldsOf({ key, text, metadata }: QueryHit): string[] {
  const fields = Object.entries(metadata).filter(([, value]) => value !== text && value !== key);
  const shown = fields
    .slice(0, MAX_FIELDS)
    .map(([name, value]) => `${excerpt(name, MAX_VALUE_LENGTH)}: ${excerpt(textOf(value), MAX_VALUE_LENGTH)}`);
  return fields.length > MAX_FIELDS ? [...shown, `and ${fields.length - MAX_FIELDS} more`] : shown;
}

function textOf(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

function excerpt(text: string, maxLength: number): string {
  const line = text.replace(/[ \t\r\n]+/g, " ").trim();
  // The cut may fall inside a surrogate pair.
  return printable(line.length > maxLength ? `${line.slice(0, maxLength).replace(/\p{Cs}$/u, "")}…` : line);
}

function wrap(pieces: readonly string[], separator: string, width: number): string[] {
  const lines: string[] = [];
  for (const piece of pieces) {
    const last = lines.at(-1);
    if (last === undefined || last.length + separator.length + piece.length > width) lines.push(piece);
    else lines[lines.length - 1] = last + separator + piece;
  }
  return lines;
}
