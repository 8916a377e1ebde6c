import { type Json, stringifyJson } from "../base/json.js";
import type { QueryHit } from "../engine/operations.js";
import { CHUNK_SCHEMA, chunkNumberOf } from "../ingest/chunks/chunk-rows.js";
import { type Column, formatTable, type Table } from "./table.js";

const KEY_WIDTH = 36;
const TEXT_WIDTH = 48;
const FIELD_WIDTH = 20;
const PLACE_WIDTH = 24;
/** Of the fields that every chunk has, only this one is the user's. */
const PROVENANCE = new Set(CHUNK_SCHEMA.columns.map(({ name }) => name).filter((name) => name !== "security_label"));

/**
 * One row for each hit. Only its first line has a number in the first column, so no stored text can pass for a hit.
 * Without `select`, the fields are those that fit, and chunks of documents show their place instead of their provenance.
 */
export function formatHits(hits: readonly QueryHit[], width: number, select?: readonly string[]): Table {
  const areChunks = !select && hits.every((hit) => chunkNumberOf(hit) !== undefined);
  const keys = { heading: "key", cells: hits.map(({ key }) => key), comfortableWidth: KEY_WIDTH };
  const builtIn: Column[] = [
    { heading: "#", cells: hits.map((_, at) => String(at + 1)), isNumeric: true },
    ...(areChunks ? placeColumns(hits) : [keys]),
    { heading: "score", cells: hits.map(({ score }) => formatMeasure(score)), isNumeric: true },
    { heading: "distance", cells: hits.map(({ distance }) => formatMeasure(distance)), isNumeric: true },
    { heading: "text", cells: hits.map(({ text }) => formatValue(text)), comfortableWidth: TEXT_WIDTH },
  ];
  const names = new Set(select ?? hits.flatMap(({ metadata }) => Object.keys(metadata)));
  const fields = [...names].flatMap((name): Column | [] => {
    if (areChunks && PROVENANCE.has(name)) return [];
    const values = hits.map(({ metadata }) => (Object.hasOwn(metadata, name) ? metadata[name] : undefined));
    const repeats = (part: "key" | "text"): boolean =>
      values.some((value) => value !== undefined) && values.every((value, at) => value === hits[at]![part]);
    const meansKey = /^_?key$/.test(name) && values.every((value) => value === undefined);
    if (repeats("text") || meansKey || (!select && repeats("key"))) return [];
    const isNumeric = values.every((value) => ["number", "bigint", "undefined"].includes(typeof value));
    const cells = values.map(formatValue);
    return { heading: name, cells, isNumeric, comfortableWidth: FIELD_WIDTH, isOptional: !select };
  });
  return formatTable(
    [...builtIn.filter(({ cells }) => cells.some((cell) => cell !== "")), ...lookupColumns(hits), ...fields],
    width,
  );
}

/** One for each column that a lookup found. With `all`, a cell lists the values of the rows. */
function lookupColumns(hits: readonly QueryHit[]): Column[] {
  return Object.keys(hits[0]?.lookup ?? {}).flatMap((name) => {
    const rowsByHit = hits.map(({ lookup }) => [lookup![name] ?? []].flat());
    const columns = Object.keys(rowsByHit.find((rows) => rows.length > 0)?.[0] ?? {});
    return columns.map((column) => ({
      heading: `${name}.${column}`,
      cells: rowsByHit.map((rows) => rows.map((row) => formatValue(row[column])).join(", ")),
      comfortableWidth: FIELD_WIDTH,
      isOptional: true,
    }));
  });
}

function placeColumns(hits: readonly QueryHit[]): Column[] {
  const cellsOf = (field: string): string[] => hits.map(({ metadata }) => formatValue(metadata[field]));
  const origins = cellsOf("origin");
  return [
    ...(new Set(origins).size > 1 ? [{ heading: "origin", cells: origins, comfortableWidth: PLACE_WIDTH }] : []),
    { heading: "source", cells: cellsOf("source"), comfortableWidth: PLACE_WIDTH },
    { heading: "page", cells: cellsOf("page"), isNumeric: true },
    { heading: "heading", cells: cellsOf("heading"), comfortableWidth: PLACE_WIDTH },
  ];
}

function formatMeasure(value: number | undefined): string {
  if (typeof value !== "number") return "";
  return Math.abs(value) < 1000 ? value.toFixed(4) : value.toPrecision(7);
}

function formatValue(value: Json | undefined): string {
  if (value === undefined) return "";
  return typeof value === "string" ? value.replace(/[ \t\r\n]+/g, " ").trim() : stringifyJson(value);
}
