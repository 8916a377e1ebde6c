// Arrays of objects, or objects one after another, laid out in any way. This only finds where each object ends: the
// native parser reads it, which keeps 64-bit integers and is faster than a streaming parser written in JavaScript.
import { quote } from "../../base/errors.js";
import { badInput } from "../source.js";
import { END_OF_FILE, type InputRecord, MAX_RECORD_LENGTH, MAX_RECORD_SIZE } from "./input-record.js";
import { notAnObject, parseObject, type Position, problemOf, syntaxError } from "./json-object.js";

export const UNWRAP_ADVICE = "if the rows are an array within it, take that out first, as jq .data does";

export async function* readJson(file: string, chunks: AsyncIterable<string>): AsyncGenerator<InputRecord[]> {
  const splitter = new ObjectSplitter(file);
  for await (const chunk of chunks) yield splitter.take(chunk);
  splitter.end();
}

/** What came last outside an object: "outside" is before and after an array. */
type Last = "outside" | "bracket" | "object" | "comma";

class ObjectSplitter {
  private last: Last = "outside";
  private line = 1;
  /** Where the line began, counted from the start of the present chunk. */
  private lineStart = 0;
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  /** What earlier chunks had of the object that is open. */
  private held = "";
  private start: Position;

  constructor(private readonly file: string) {
    this.start = this.positionOf(0);
  }

  take(chunk: string): InputRecord[] {
    const records: InputRecord[] = [];
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at]!;
      if (character === "\n" || character === "\r") {
        // No string holds a line end, and going on would take the inside of strings for their outside.
        if (this.isInString) this.failWithin(this.held + chunk.slice(from, at + 1));
        if (character === "\r" || chunk[at - 1] !== "\r") this.line++;
        this.lineStart = at + 1;
      } else if (this.depth === 0) {
        this.passBetween(chunk, at);
        from = at;
      } else if (this.closes(character)) {
        const fields = parseObject(this.held + chunk.slice(from, at + 1), this.start);
        records.push({ file: this.file, line: this.start.line, fields });
        this.held = "";
      }
    }
    this.lineStart -= chunk.length;
    if (this.depth > 0) this.held += chunk.slice(from);
    if (this.held.length > MAX_RECORD_LENGTH) {
      throw badInput(this.start, `this object is not closed within ${MAX_RECORD_SIZE}; ${UNWRAP_ADVICE}`);
    }
    return records;
  }

  end(): void {
    if (this.depth > 0) this.failWithin(this.held);
    if (this.last !== "outside") throw badInput(this.positionOf(0), "the array is not closed; the file is cut short");
  }

  /** Whether this character ends the open object. */
  private closes(character: string): boolean {
    if (this.isEscaped) this.isEscaped = false;
    else if (character === '"') this.isInString = !this.isInString;
    else if (this.isInString) this.isEscaped = character === "\\";
    else if (character === "{" || character === "[") this.depth++;
    else if (character === "}" || character === "]") this.depth--;
    return this.depth === 0;
  }

  private passBetween(chunk: string, at: number): void {
    const character = chunk[at]!;
    if (character.trim() === "" || character === END_OF_FILE) return;
    const here = this.positionOf(at);
    if (this.last === "object") {
      if (character !== "," && character !== "]") {
        throw badInput(here, `expected a comma or the end of the array, not ${quote(character)}`, here.column);
      }
      this.last = character === "," ? "comma" : "outside";
    } else if (character === "{") {
      [this.start, this.depth] = [here, 1];
      if (this.last !== "outside") this.last = "object";
    } else if (character === "[" && this.last === "outside") this.last = "bracket";
    else if (character === "]" && this.last === "bracket") this.last = "outside";
    else if (character === "]" && this.last === "comma") {
      throw badInput(here, "this is not valid JSON; take out the last comma", here.column);
    } else throw notAnObject(chunk.slice(at), here);
  }

  private failWithin(text: string): never {
    throw syntaxError(text, this.start, problemOf(text));
  }

  private positionOf(at: number): Position {
    return { file: this.file, line: this.line, column: at - this.lineStart + 1 };
  }
}
