import { badInput } from "../source.js";
import { LINE_END } from "./file-text.js";
import { END_OF_FILE, type InputRecord, MAX_RECORD_LENGTH, MAX_RECORD_SIZE } from "./input-record.js";
import { parseObject } from "./json-object.js";

/** One object on each line. */
export async function* readJsonl(file: string, chunks: AsyncIterable<string>): AsyncGenerator<InputRecord[]> {
  let line = 0;
  const parseLine = (whole: string): InputRecord[] => {
    line++;
    // This also takes off a byte order mark, which joined files have in their middle too.
    const text = whole.trim();
    if (text === "" || text === END_OF_FILE) return [];
    return [{ file, line, fields: parseObject(text, { file, line, column: whole.indexOf(text[0]!) + 1 }) }];
  };
  let held = "";
  for await (const chunk of chunks) {
    const lines = chunk.split(LINE_END);
    lines[0] = held + lines[0];
    held = lines.pop()!;
    yield lines.flatMap(parseLine);
    if (held.length > MAX_RECORD_LENGTH) {
      throw badInput({ file, line: line + 1 }, `the line is longer than ${MAX_RECORD_SIZE}`);
    }
  }
  yield parseLine(held);
}
