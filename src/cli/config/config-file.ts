// A configuration file is YAML, and so may be JSON: a map from the flags' names to their values.
import { readFile } from "node:fs/promises";
import { isMap, isScalar, isSeq, LineCounter, type ParsedNode, parseDocument } from "yaml";
import { messageOf, quote, refuse } from "../../base/errors.js";

export interface Entry {
  readonly name: string;
  /** As they were typed, for the flag's own parser. */
  readonly texts: readonly string[];
  readonly isList: boolean;
  /** The file and the line, with which a message begins. */
  readonly place: string;
}

const FORM = 'write a setting on each line, such as "port: 7420", or a JSON object';
/** Nobody means the folder "null". */
const NO_VALUE = /^(?:|~|null)$/i;
const UTF16_BOMS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };

/** No message repeats a value, which could be a secret in the wrong place. */
export async function readConfigFile(path: string): Promise<Entry[]> {
  const lineCounter = new LineCounter();
  const text = await readText(path);
  // A template that failed leaves one, and the defaults would then make a store in the wrong place.
  if (text.trim() === "") refuse(`the configuration file ${quote(path)} is empty; ${FORM}`);
  // With the failsafe schema every value is text: "010" and "no" stay as they are.
  const document = parseDocument(asYaml(text), { schema: "failsafe", lineCounter, prettyErrors: false });
  const placeAt = (offset: number): string => `${path}, line ${lineCounter.linePos(offset).line}`;
  const [error] = [...document.errors, ...document.warnings];
  if (error) refuse(`${placeAt(error.pos[0])}: ${adviceOn(error.code)}`);
  const { contents } = document;
  if (contents === null || (isScalar(contents) && contents.value === "")) return [];
  if (!isMap(contents)) refuse(`${placeAt(contents.range[0])}: ${FORM}`);

  return contents.items.map(({ key, value }) => {
    const place = placeAt((key ?? contents).range[0]);
    if (!isScalar(key)) refuse(`${place}: ${FORM}`);
    const name = String(key.value);
    const textOf = (node: ParsedNode | null): string => {
      if (node !== null && !isScalar(node)) refuse(`${place}: ${quote(name)} must have a plain value; ${FORM}`);
      const text = String(node?.value ?? "").trim();
      if (text.includes(" //")) refuse(`${place}: after a value, a comment begins with "#"`);
      return NO_VALUE.test(text) ? refuse(`${place}: ${quote(name)} has no value; give one, or remove the line`) : text;
    };
    return { name, place, isList: isSeq(value), texts: isSeq(value) ? value.items.map(textOf) : [textOf(value)] };
  });
}

/** With any ends of lines, the comment lines that editors allow in JSON, and the spaces that web pages paste. */
function asYaml(text: string): string {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(/^[ \t]*\/\//gm, "#")
    .replace(/:\u00a0/g, ": ");
}

/** The decoder drops a byte order mark. */
async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error: unknown) =>
    refuse(`cannot read the configuration file ${quote(path)}: ${messageOf(error)}`),
  );
  try {
    return new TextDecoder(UTF16_BOMS[bytes.toString("hex", 0, 2)], { fatal: true }).decode(bytes);
  } catch {
    return refuse(`the configuration file ${quote(path)} is not UTF-8 text; save it as that`);
  }
}

function adviceOn(code: string): string {
  if (code === "DUPLICATE_KEY") return "this setting is given twice; for several values, write a list: [a, b]";
  if (code === "BAD_DQ_ESCAPE") return "a backslash in double quotes begins an escape; use single quotes, or double it";
  if (code === "TAB_AS_INDENT") return "indent with spaces, not tabs";
  return `this is not valid YAML or JSON; ${FORM}`;
}
