/** Offsets into a text. `start` to `end` is the line without the white space at its end, so a blank line is empty. */
export interface Line {
  readonly start: number;
  readonly end: number;
}

/** Lines end with LF, CRLF or CR. */
export function* linesOf(text: string, from = 0): Generator<Line> {
  const lineEnd = /\r\n?|\n|$/g;
  lineEnd.lastIndex = from;
  for (let start = from; start < text.length; start = lineEnd.lastIndex) {
    const end = lineEnd.exec(text)?.index ?? text.length;
    yield { start, end: start + text.slice(start, end).trimEnd().length };
  }
}
