import { checkFormatVersion } from "../base/errors.js";
import { Pacer } from "../base/pacer.js";
import { TextIndexBuilder } from "../text/index-builder.js";
import { TEXT_FORMAT_VERSION } from "../text/text-format.js";
import { TextIndex } from "../text/text-index.js";
import { valueOf } from "./columns.js";
import type { SegmentRef, TextField, TextRef } from "./root.js";
import type { Metadata } from "./row.js";

/** What keyword search sees of a field: a string, or the strings of a list. */
export function textOf(metadata: Metadata | undefined, field: string): string | undefined {
  const value = valueOf(metadata, field);
  if (Array.isArray(value)) return value.filter((item) => typeof item === "string").join("\n");
  return typeof value === "string" ? value : undefined;
}

/** Postings of an earlier version count as absent, and are built again. Those of a later one stay. */
export function findTextRef({ texts }: SegmentRef, { field, language }: TextField): TextRef | undefined {
  return texts.find(
    (each) => each.field === field && each.language === language && each.formatVersion >= TEXT_FORMAT_VERSION,
  );
}

export function checkNotLater({ key }: SegmentRef, { formatVersion }: TextRef): void {
  if (formatVersion > TEXT_FORMAT_VERSION) checkFormatVersion(key, formatVersion, TEXT_FORMAT_VERSION);
}

/** Builds postings in RAM, for rows that have none stored. `batches` has the metadata of the rows from `firstRow` on. */
export async function analyseRows(
  rowCount: number,
  batches: AsyncIterable<Iterable<Metadata | undefined>> | Iterable<Iterable<Metadata | undefined>>,
  { field, language }: TextField,
  firstRow = 0,
): Promise<TextIndex> {
  const builder = new TextIndexBuilder(rowCount, language);
  const pacer = new Pacer();
  let row = firstRow;
  for await (const batch of batches) {
    for (const metadata of batch) {
      const text = textOf(metadata, field);
      if (text !== undefined) builder.add(row, text);
      row++;
      if (pacer.spend(2 + (text?.length ?? 0) / 16)) await pacer.rest();
    }
  }
  return TextIndex.inMemory(await builder.finishPaced(pacer));
}

/** The keyword postings of one set of rows, each made once. */
export class TextIndexes {
  memoryBytes = 0;
  private readonly indexes = new Map<string, Promise<TextIndex>>();

  get({ field, language }: TextField, make: () => Promise<TextIndex>): Promise<TextIndex> {
    const id = `${language} ${field}`;
    let index = this.indexes.get(id);
    if (!index) {
      this.indexes.set(id, (index = make()));
      index.then(
        ({ memoryBytes }) => (this.memoryBytes += memoryBytes),
        () => this.indexes.delete(id),
      );
    }
    return index;
  }
}
