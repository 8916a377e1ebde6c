import { MIB } from "../base/bytes.js";
import type { CheckedInput } from "./check-rows.js";
import { recordsOf } from "./formats/read-records.js";
import { checkRow, type InputRow, toRow } from "./to-row.js";

export interface Batch {
  /** No key appears twice: the later row has replaced the earlier. */
  readonly rows: InputRow[];
  /** How many rows of the input it stands for. */
  readonly inputRows: number;
}

/** Enough to spread the cost of a commit thin, and few enough for progress to move every second or two. */
const TO_EMBED = { rows: 256, characters: MIB };
const WITH_VECTORS = { rows: 5000, characters: 4 * MIB };
/** Of a float in JSON, as it goes to a server. */
const CHARACTERS_PER_DIMENSION = 22;

export async function* batchesOf({ source, reading, plan }: CheckedInput): AsyncGenerator<Batch> {
  let rows = new Map<string, InputRow>();
  let inputRows = 0;
  let fullness = { rows: 0, characters: 0 };
  for await (const records of recordsOf(source, reading)) {
    for (const record of records) {
      const row = toRow(record, plan);
      if (!row) continue;
      rows.set(row.key, row);
      inputRows++;
      const room = row.vector ? WITH_VECTORS : TO_EMBED;
      const characters = checkRow(row, record, plan) + (row.vector?.length ?? 0) * CHARACTERS_PER_DIMENSION;
      fullness.rows += 1 / room.rows;
      fullness.characters += characters / room.characters;
      if (fullness.rows < 1 && fullness.characters < 1) continue;
      yield { rows: [...rows.values()], inputRows };
      [rows, inputRows, fullness] = [new Map(), 0, { rows: 0, characters: 0 }];
    }
  }
  if (rows.size > 0) yield { rows: [...rows.values()], inputRows };
}
