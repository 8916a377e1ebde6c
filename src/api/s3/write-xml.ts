type Leaf = string | number | boolean | undefined;

/** Elements by name, in order. An array repeats its element, and undefined leaves it out. */
export interface XmlContent {
  /** A name may carry attributes. Names are never a user's text. */
  readonly [name: string]: Leaf | XmlContent | readonly (Leaf | XmlContent)[];
}

export const XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n';
const NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/";
/** Parsers turn a bare carriage return into a line feed, so control characters go as references, as they do from S3. */
const ESCAPED = /[&<>"\p{Cc}\u2028\ufffe\uffff]/gu;
const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

export function characterReference(character: string): string {
  return `&#x${character.charCodeAt(0).toString(16)};`;
}

/** The root element, without the declaration. */
export function writeXml(root: string, ...contents: (XmlContent | string)[]): string {
  // botocore finds an error's code only outside any namespace.
  const tag = root === "Error" ? root : `${root} xmlns="${NAMESPACE}"`;
  return `<${tag}>${contents.map(inside).join("")}</${root}>`;
}

function element(tag: string, value: XmlContent[string]): string {
  if (value === undefined) return "";
  if (Array.isArray(value)) return value.map((item) => element(tag, item)).join("");
  return `<${tag}>${inside(value)}</${tag.split(" ", 1)[0]}>`;
}

function inside(value: NonNullable<XmlContent[string]>): string {
  if (typeof value === "object") return Object.entries(value).reduce((xml, entry) => xml + element(...entry), "");
  return String(value).replace(ESCAPED, (character) => ENTITIES[character] ?? characterReference(character));
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
