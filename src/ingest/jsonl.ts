import { messageOf, quote } from "../base/errors.js";
import { isJsonObject, type JsonObject, parseJson } from "../base/json.js";
import { type Line, linesOf } from "./lines.js";
import { badInput, type Place, type Source } from "./source.js";

/** One object of the input. */
export interface InputRecord extends Place {
  readonly fields: JsonObject;
  /** The length of its line. */
  readonly characters: number;
}

/** Some Windows tools end a file with Ctrl-Z. */
const END_OF_FILE = "\x1a";
const ONE_PER_LINE = "JSONL has one whole object on each line";

export async function* recordsOf({ files }: Source): AsyncGenerator<InputRecord> {
  for (const file of files) {
    let isFirst = true;
    for await (const { line, text: whole } of linesOf(file)) {
      // This also takes off a byte order mark, which joined files have in their middle too.
      const text = whole.trim();
      if (text === "" || text === END_OF_FILE) continue;
      yield { file, line, fields: parseLine({ file, line, text }, isFirst), characters: text.length };
      isFirst = false;
    }
  }
}

function parseLine(line: Line, isFirst: boolean): JsonObject {
  if (line.text.startsWith("```")) throw badInput(line, "this is a Markdown code fence; delete it");
  if (/^(#|\/[/*])/.test(line.text)) throw badInput(line, "this is a comment, which JSONL does not allow; delete it");
  let problem = `expected a JSON object, not ${quote(line.text)}`;
  try {
    const value = parseJson(line.text);
    if (isJsonObject(value)) return value;
  } catch (error) {
    if (line.text.startsWith("{")) problem = `this is not valid JSON (${messageOf(error)})${adviceOn(line.text)}`;
  }
  throw badInput(line, (isFirst && otherFormatOf(line.text)) || problem);
}

/** What a file is, if its first line shows that it is not JSONL. */
function otherFormatOf(text: string): string | undefined {
  if (text.startsWith("[")) return `this is a JSON array; ${ONE_PER_LINE}, as jq -c '.[]' writes them`;
  if (text === "{") return `this JSON is spread over several lines; ${ONE_PER_LINE}, as jq -c . writes them`;
  if (/^[{<]/.test(text) || !/[,;\t|]/.test(text)) return undefined;
  return `this looks like ${text.includes("\t") ? "TSV" : "CSV"}, which cannot be loaded; ${ONE_PER_LINE}`;
}

function adviceOn(text: string): string {
  if (/^\{\s*'/.test(text)) return "; JSON needs double quotes";
  if (/:\s*(NaN|-?Infinity)\s*[,}]/.test(text)) return "; write null for NaN and Infinity";
  if (/(\},|,\s*[}\]]+)$/.test(text)) return "; take out the last comma";
  return text.endsWith("}") && !/\}\s*\{"/.test(text) ? "" : `; ${ONE_PER_LINE}`;
}
