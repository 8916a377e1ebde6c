import { readFileSync } from "node:fs";
import type { Metadata, UpsertRow } from "../../../src/client/index.js";

/** The sample's sixty incidents. */
export function incidentRows(): UpsertRow[] {
  const lines = readFileSync(new URL("../../../samples/incidents.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");
  return lines.map((line) => {
    const { id, text, ...metadata }: { id: string; text: string } & Metadata = JSON.parse(line);
    return { key: id, text, metadata };
  });
}
