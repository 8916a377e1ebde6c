import { quote } from "../../base/errors.js";
import type { FlawedRow, LinkSnapshot, LinkStatus } from "../../engine/lakehouse/links/operations.js";
import { formatTableSource } from "../../engine/lakehouse/sources/table-source.js";
import { countOf, printable } from "../terminal-text.js";

const LABEL_WIDTH = 12;

export function formatStatus(status: LinkStatus): string {
  const { bucket, index, source, state, synced, newest, lag, rows, skipped, omittedValues, duplicates, texts } = status;
  const lines = [`${bucket}/${index} follows ${formatTableSource(source)}${source.ref ? ` at ${source.ref}` : ""}`];
  const add = (label: string, text: string): number => lines.push(label.padEnd(LABEL_WIDTH) + text);
  const number = (count: number): string => count.toLocaleString("en-US");

  add("State", state);
  if (status.lastError) add("Error", `${status.lastError.message} (${status.lastError.at})`);
  add("Columns", describeColumns(status));
  add("Synced", synced ? describeSnapshot(synced) : "nothing yet");
  if (newest && lag && state !== "synced") {
    add("Newest", describeSnapshot(newest));
    add("Lag", `${number(Math.round(lag.seconds))} s, ${countOf(lag.files, "file")}`);
  }
  add("Rows", number(rows));
  if (status.vector === undefined) add("Texts", `${number(texts.embedded)} embedded, ${number(texts.reused)} reused`);
  if (skipped.rows > 0) {
    const reasons = Object.entries(skipped.reasons).map(([reason, count]) => `${number(count)} ${reason}`);
    add("Skipped", `${countOf(skipped.rows, "row")}: ${reasons.join(", ")}`);
    for (const sample of skipped.samples) add("", describeRow(sample));
  }
  if (omittedValues.rows > 0) add("Omitted", `values of ${countOf(omittedValues.rows, "row")}`);
  for (const sample of omittedValues.samples) add("", describeRow(sample));
  if (status.omittedColumns.length > 0) add("Left out", status.omittedColumns.map(quote).join(", "));
  if (duplicates.rows > 0) {
    const some = duplicates.keys.length > 0 ? `, such as ${duplicates.keys.map(quote).join(", ")}` : "";
    add("Duplicates", `${countOf(duplicates.rows, "row")} with the key of another${some}`);
  }
  return lines.map((line) => `${printable(line)}\n`).join("");
}

function describeColumns({ text, vector, key, model }: LinkStatus): string {
  return [
    text === undefined ? [] : `text ${quote(text)}`,
    vector === undefined ? [] : `vector ${quote(vector)}`,
    key.length > 0 ? `key ${key.map(quote).join(" + ")}` : "no key",
    model === undefined ? [] : `model ${model}`,
  ]
    .flat()
    .join(", ");
}

function describeSnapshot({ id, timestamp }: LinkSnapshot): string {
  if (id === null) return "the empty table";
  return `snapshot ${id}${timestamp ? ` of ${timestamp}` : ""}`;
}

function describeRow({ key, file, position, message }: FlawedRow): string {
  return `${key === undefined ? `row ${position} of ${file}` : `key ${quote(key)}`}: ${message}`;
}
