import { MIB } from "../base/bytes.js";
import type { CheckedInput } from "./check-rows.js";
import { recordsOf } from "./jsonl.js";
import { type TextRow, toRow } from "./to-row.js";

export interface Batch {
  /** No key appears twice: the later row has replaced the earlier. */
  readonly rows: TextRow[];
  /** How many rows of the input it stands for. */
  readonly inputRows: number;
}

/** Enough to spread the cost of a commit thin, and few enough for progress to move every second or two. */
const ROWS_PER_BATCH = 256;
const CHARACTERS_PER_BATCH = MIB;

export async function* batchesOf({ source, columns, textField }: CheckedInput): AsyncGenerator<Batch> {
  let rows = new Map<string, TextRow>();
  let inputRows = 0;
  let characters = 0;
  for await (const record of recordsOf(source)) {
    const row = toRow(record, columns, textField);
    if (!row) continue;
    rows.set(row.key, row);
    inputRows++;
    characters += record.characters;
    if (rows.size < ROWS_PER_BATCH && characters < CHARACTERS_PER_BATCH) continue;
    yield { rows: [...rows.values()], inputRows };
    [rows, inputRows, characters] = [new Map(), 0, 0];
  }
  if (rows.size > 0) yield { rows: [...rows.values()], inputRows };
}
