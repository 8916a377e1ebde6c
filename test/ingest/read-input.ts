import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { batchesOf } from "../../src/ingest/batches.js";
import { type CheckOptions, checkRows } from "../../src/ingest/check-rows.js";
import type { ExistingIndex } from "../../src/ingest/options.js";
import { findSource } from "../../src/ingest/source.js";
import type { InputRow } from "../../src/ingest/to-row.js";
import { testFolder } from "../support/engines.js";

export type Content = string | Uint8Array;

/** Checks a folder of these files, and reads the rows that would be stored. */
export async function readFolder(files: Record<string, Content>, options: CheckOptions = {}) {
  const folder = testFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  const input = await checkRows(await findSource(folder), options);
  const batches: InputRow[][] = [];
  for await (const { rows } of batchesOf(input)) batches.push(rows);
  return { ...input, batches, loaded: batches.flat() };
}

export const readCsv = (content: Content, options?: CheckOptions) => readFolder({ "in.csv": content }, options);
export const jsonl = (...rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
export const utf16 = (text: string) => Buffer.from(text, "utf16le");
export const refusal = (message: string) => ({ code: "invalid", message: expect.stringContaining(message) });

export function existingIndex(facts: Partial<ExistingIndex> = {}): ExistingIndex {
  return { index: "docs", dimension: 2, metric: "cosine", textField: "text", table: { columns: [] }, ...facts };
}
