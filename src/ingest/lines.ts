import { isUtf8 } from "node:buffer";
import { MIB } from "../base/bytes.js";
import { utf8BytesOf } from "./file-bytes.js";
import { badInput, type Place } from "./source.js";

export interface Line extends Place {
  readonly text: string;
}

/** Room for the largest row that an index takes, with every character escaped. */
export const MAX_LINE_BYTES = 8 * MIB;
const LF = 0x0a;
const CR = 0x0d;

/** A file's lines, ended by LF, CRLF, CR or the end of the file. */
export async function* linesOf(file: string): AsyncGenerator<Line> {
  let line = 1;
  let pieces: Buffer[] = [];
  let heldBytes = 0;
  let previous = 0;
  for await (const chunk of utf8BytesOf(file)) {
    let start = 0;
    for (let at = 0; at < chunk.length; previous = chunk[at++]!) {
      const byte = chunk[at];
      if (byte !== LF && byte !== CR) continue;
      if (byte === CR || previous !== CR) yield decode({ file, line: line++ }, [...pieces, chunk.subarray(start, at)]);
      [pieces, heldBytes, start] = [[], 0, at + 1];
    }
    pieces.push(chunk.subarray(start));
    if ((heldBytes += chunk.length - start) > MAX_LINE_BYTES) {
      const isArray = /^\s*\[/.test(Buffer.concat(pieces).toString("utf8", 0, 16));
      const problem = isArray ? "this is a JSON array" : `the line is longer than ${MAX_LINE_BYTES / MIB} MiB`;
      throw badInput({ file, line }, `${problem}; JSONL has one object on each line`);
    }
  }
  if (heldBytes > 0) yield decode({ file, line }, pieces);
}

function decode(place: Place, pieces: Buffer[]): Line {
  const bytes = Buffer.concat(pieces);
  if (isUtf8(bytes)) return { ...place, text: bytes.toString() };
  throw badInput(place, "the text is not UTF-8, but perhaps Windows-1252 or Latin-1; save the file as UTF-8");
}
