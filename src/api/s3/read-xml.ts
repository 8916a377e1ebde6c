import { isUtf8 } from "node:buffer";
import type * as Saxes from "saxes";
import { messageOf, quote } from "../../base/errors.js";
import { lazyLibrary } from "../../base/lazy.js";
import { fail, S3Error } from "./s3-error.js";
import { characterReference } from "./write-xml.js";

const loadSaxes = lazyLibrary<typeof Saxes>("saxes");

const MAX_DEPTH = 8;
/** CompleteMultipartUpload has the most: 10,000 parts of a few elements each. */
const MAX_ELEMENTS = 100_000;
/** At most, each element names its namespace. */
const MAX_ATTRIBUTES = 100_000;
/** Of what the references to control characters add. It leaves room for 1,000 keys that hold nothing else. */
const MAX_ADDED_CHARACTERS = 4_200_000;
const CONTROL = /(?![\t\n\r])[\p{Cc}\u2028]/gu;
const CDATA_OR_CONTROL = new RegExp(String.raw`<!\[CDATA\[[^]*?(?:\]\]>|$)|${CONTROL.source}`, "gu");

/** An element of a request body. Its getters refuse what the schema does not allow. */
export class XmlElement {
  readonly children: XmlElement[] = [];
  text = "";

  constructor(readonly name: string) {}

  /** Refuses any other child, so that no setting is dropped unseen. */
  only(...names: string[]): this {
    const other = this.children.find(({ name }) => !names.includes(name));
    if (other) fail("NotImplemented", `Serac does not support ${quote(other.name)} in ${this.name}; leave it out`);
    return this;
  }

  all(name: string): XmlElement[] {
    return this.children.filter((child) => child.name === name);
  }

  child(name: string): XmlElement | undefined {
    const [first, second] = this.all(name);
    return second ? malformed(`${this.name} has more than one ${name}`) : first;
  }

  string(name: string): string | undefined {
    const child = this.child(name);
    return child?.children.length ? malformed(`${name} must hold only text`) : child?.text;
  }

  integer(name: string): number | undefined {
    const text = this.string(name)?.trim();
    if (text === undefined) return undefined;
    return /^-?\d{1,15}$/.test(text) ? Number(text) : malformed(`${name} must be a whole number, not ${quote(text)}`);
  }

  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    const text = this.string(name)?.trim();
    if (text === undefined) return undefined;
    const found = choices.find((choice) => choice === text);
    return found ?? malformed(`${name} must be ${choices.join(" or ")}, not ${quote(text)}`);
  }

  flag(name: string): boolean {
    return this.choice(name, ["true", "false"]) === "true";
  }

  /** In milliseconds since the Unix epoch. */
  time(name: string): number | undefined {
    const text = this.string(name)?.trim();
    if (text === undefined) return undefined;
    return parseIsoTime(text) ?? malformed(`${name} must be a time such as 2030-01-01T00:00:00Z, not ${quote(text)}`);
  }

  missing(name: string): never {
    return malformed(`${this.name} lacks ${name}`);
  }
}

export function parseIsoTime(text: string): number | undefined {
  const ms = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:?\d\d))?$/.test(text) ? Date.parse(text) : NaN;
  return Number.isNaN(ms) ? undefined : ms;
}

export function malformed(problem: string): never {
  fail("MalformedXML", `the request's XML is wrong: ${problem}`);
}

/** Knows only XML's five entities, and refuses a DOCTYPE. */
export function readXml(bytes: Buffer, rootName: string): XmlElement {
  if (!isUtf8(bytes)) malformed("it is not UTF-8");
  // The parser would read all of a DOCTYPE before it told of one. Only CDATA can hold that word as text.
  const doctypeAt = bytes.indexOf("<!DOCTYPE");
  if (doctypeAt >= 0 && !bytes.subarray(0, doctypeAt).includes("<![CDATA[")) refuseDoctype();
  const document = new XmlElement("the body");
  const open = [document];
  let [count, attributes] = [0, 0];
  const addText = (text: string): void => {
    const element = open.at(-1);
    if (element) element.text += text;
  };
  const parser = new (loadSaxes().SaxesParser)({ xmlns: true, defaultXMLVersion: "1.1", forceXMLVersion: true });
  parser.on("doctype", refuseDoctype);
  parser.on("attribute", () => void (++attributes > MAX_ATTRIBUTES && malformed("it has too many attributes")));
  parser.on("opentag", ({ local }) => {
    if (open.length > MAX_DEPTH || ++count > MAX_ELEMENTS) malformed("it has too many elements, or too deep");
    const element = new XmlElement(local);
    open.at(-1)?.children.push(element);
    open.push(element);
  });
  parser.on("closetag", () => void open.pop());
  parser.on("text", addText);
  parser.on("cdata", addText);
  try {
    parser.write(referToControls(bytes.toString())).close();
  } catch (error) {
    throw error instanceof S3Error ? error : malformed(messageOf(error));
  }
  return document.child(rootName) ?? document.missing(rootName);
}

function refuseDoctype(): never {
  malformed("a DOCTYPE is not allowed");
}

/**
 * Keys may hold control characters, which SDKs send bare or as references. XML 1.0 allows neither. XML 1.1 allows the
 * references, but would turn a bare U+0085 or U+2028 into a line feed, and so name another key.
 */
function referToControls(xml: string): string {
  let controls = 0;
  for (let at = 0; at < xml.length; at++) {
    const code = xml.charCodeAt(at);
    if (code < 0x20 ? !"\t\n\r".includes(xml[at]!) : code >= 0x7f && (code < 0xa0 || code === 0x2028)) controls++;
  }
  // Within CDATA, a reference must also close the section and open it again.
  if (controls * (xml.includes("<![CDATA[") ? 32 : 4) > MAX_ADDED_CHARACTERS)
    malformed("it has too many control characters");
  if (controls === 0) return xml;
  return xml.replace(CDATA_OR_CONTROL, (match) =>
    match.length === 1
      ? characterReference(match)
      : match.replace(CONTROL, (character) => `]]>${characterReference(character)}<![CDATA[`),
  );
}
