// JSON and JSONL as `path: value` lines, a record a block.
import { isJsonObject, type Json, parseJson } from "../../../base/json.js";
import type { DocumentText } from "../document.js";
import { linesOf } from "./lines.js";
import { TextBuilder } from "./text-builder.js";

/** Every line repeats its path, so an unbounded one would make the text quadratic. */
const PATH_LENGTH = 200;

/** Either format is read under either label. Undefined if the text is neither. */
export function readJson(text: string, labelled: "json" | "jsonl"): DocumentText | undefined {
  const value = parsed(text);
  if (value === undefined) return readJsonLines(text);
  const builder = new TextBuilder();
  const isOneRecord = labelled === "jsonl" && isJsonObject(value) && !/[\r\n]/.test(text.trim());
  addValue(builder, value, isOneRecord);
  return builder.build(isOneRecord ? "jsonl" : "json");
}

/** A line that does not parse, such as the last of a log that is being written, is kept as it is. */
function readJsonLines(text: string): DocumentText | undefined {
  const builder = new TextBuilder();
  let [records, others] = [0, 0];
  for (const { start, end } of linesOf(text)) {
    if (start === end) continue;
    const line = text.slice(start, end).trimStart();
    const value = /^[[{]/.test(line) ? parsed(line) : undefined;
    if (value === undefined) {
      if (++others > records + 10) return undefined;
      builder.add(line, { kind: "lines" });
    } else {
      records++;
      addValue(builder, value, true);
    }
  }
  return records > 0 && records >= others ? builder.build("jsonl") : undefined;
}

function parsed(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** An object or array that is being written. */
interface Level {
  readonly path: string;
  readonly members: Iterator<readonly [string | number, Json]>;
  readonly isBlock: boolean;
  readonly isInRecord: boolean;
}

/**
 * A record is an item of an outermost array. It makes a block, as does each member of the whole that has members.
 * Paths hold no positions, so that adding a record changes the text of no other. Iterative, as the depth is unbounded.
 */
function addValue(builder: TextBuilder, whole: Json, isRecord: boolean): void {
  let lines: string[] = [];
  let length = 0;
  const endBlock = (): void => {
    builder.add(lines.join("\n"), { kind: "lines" });
    [lines, length] = [[], 0];
  };
  const levels: Level[] = [];
  const visit = (path: string, value: Json, isBlock: boolean, isInRecord: boolean): void => {
    if (Array.isArray(value) ? value.some(hasMembers) : hasMembers(value)) {
      if (isBlock) endBlock();
      const members = Array.isArray(value) ? value.entries() : Object.entries(value ?? {}).values();
      levels.push({ path, members, isBlock, isInRecord });
    } else {
      const written = Array.isArray(value) ? value.map(String).join(", ") : String(value);
      const line = path === "" ? written : `${path}: ${written}`.trimEnd();
      builder.expect((length += line.length + 1));
      lines.push(line);
    }
  };
  visit("", whole, true, isRecord);
  for (let level; (level = levels.at(-1));) {
    const member = level.members.next();
    if (member.done) {
      if (levels.pop()?.isBlock) endBlock();
      continue;
    }
    const [name, value] = member.value;
    const { path, isInRecord } = level;
    if (typeof name === "number") visit(path, value, !isInRecord, true);
    else visit(pathTo(path, name), value, !isInRecord && levels.length === 1, isInRecord);
  }
  endBlock();
}

function hasMembers(value: Json): boolean {
  return typeof value === "object" && value !== null;
}

/** A name is shortened only in the paths under it, where it would be repeated. */
function pathTo(path: string, name: string): string {
  if (path === "") return name;
  return `${path.length > PATH_LENGTH ? `…${path.slice(-PATH_LENGTH / 2)}` : path}.${name}`;
}
