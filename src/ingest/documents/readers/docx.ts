// A Word file: its parts are streamed, since the tree of a long document takes a hundred times its text.
import { posix } from "node:path";
import type { DocumentHints, DocumentText } from "../document.js";
import { attributeOf, type Paragraph, ParagraphWalker } from "./docx-paragraphs.js";
import { formatOfHints, unsupportedType } from "./formats.js";
import { refuseKnownType } from "./sniff.js";
import { TextBuilder } from "./text-builder.js";
import { fail, skip } from "./unreadable.js";
import { failDamagedPackage, ZipPackage } from "./zip-package.js";

interface Style {
  name?: string;
  basedOn?: string;
  outlineLevel?: number;
  isListItem?: boolean;
}

/** Styles may be based on each other in a circle. */
const MOST_STYLE_ANCESTORS = 10;
/** Word counts outline levels from 0, and this one means none. */
const BODY_LEVEL = 9;

/** Takes any zip archive, and skips those of other kinds. */
export async function readDocx(bytes: Buffer, hints: DocumentHints): Promise<DocumentText> {
  const zip = await ZipPackage.open(bytes);
  if (zip?.isEncrypted) fail("encrypted: the zip archive needs a password; store it without one");
  const roots = zip && (await relatedParts(zip, ""));
  const main = roots?.get("officeDocument") ?? "word/document.xml";
  if (!zip?.has(main) || !main.startsWith("word/")) {
    const wasDocx = formatOfHints(hints) === "docx" || bytes.includes("word/document");
    if (zip ? roots?.has("officeDocument") && main.startsWith("word/") : wasDocx) failDamagedPackage();
    await refuseKnownType(bytes);
    skip(unsupportedType("it is an archive"));
  }
  const parts = await relatedParts(zip, main);
  const styles = await readStyles(zip, parts.get("styles") ?? "");
  const builder = new TextBuilder();
  const notes = await readNotes(zip, parts, builder);
  let title = await readTitle(zip, roots?.get("core-properties") ?? "");
  const walker = new ParagraphWalker(builder, (paragraph) => {
    const style = resolved(styles, paragraph);
    const level = (style.outlineLevel ?? BODY_LEVEL) + 1;
    if (style.name === "title") title ||= paragraph.text;
    if (paragraph.isRow) builder.add(paragraph.text, { kind: "lines" });
    else if (level >= 1 && level <= BODY_LEVEL) builder.add(paragraph.text, { kind: "heading", level });
    else builder.add(style.isListItem && paragraph.text.trim() ? `- ${paragraph.text}` : paragraph.text);
    // A note follows its paragraph, and so stands under the same heading.
    for (const note of paragraph.notes) {
      builder.add(notes.get(note)?.join(" ") ?? "");
      notes.delete(note);
    }
  });
  await zip.parse(main, walker);
  const document = builder.build("docx", title);
  if (document.text === "" && walker.hasImages) skip("scanned: the DOCX file has images and no text; run OCR on it");
  return document;
}

/** The parts that a part refers to, by the last word of their type. They are names within the archive, never files. */
async function relatedParts(zip: ZipPackage, part: string): Promise<Map<string, string>> {
  const folder = posix.dirname(part);
  const parts = new Map<string, string>();
  await zip.parse(posix.join(folder, "_rels", `${posix.basename(part)}.rels`), {
    open(_, { Type: type, Target: target }) {
      if (type && target) parts.set(posix.basename(type), posix.resolve("/", folder, target).slice(1));
    },
  });
  return parts;
}

async function readStyles(zip: ZipPackage, part: string): Promise<Map<string, Style>> {
  const styles = new Map<string, Style>();
  let style: Style = {};
  await zip.parse(part, {
    open(name, attributes) {
      const value = attributeOf(attributes, "val");
      if (name === "style") styles.set(attributeOf(attributes, "styleId") ?? "", (style = {}));
      else if (name === "name") style.name = value?.toLowerCase();
      else if (name === "basedOn") style.basedOn = value;
      else if (name === "outlineLvl") style.outlineLevel = parseInt(value ?? "");
      else if (name === "numId") style.isListItem = value !== "0";
    },
  });
  return styles;
}

/** A style's id is in the author's language, but the name of a built-in one is always English. */
function resolved(styles: ReadonlyMap<string, Style>, paragraph: Paragraph): Style {
  let { outlineLevel, isListItem, styleId: id } = paragraph;
  const nameOf = (id = ""): string => styles.get(id)?.name ?? id.toLowerCase();
  for (let depth = 0; id !== undefined && depth < MOST_STYLE_ANCESTORS; depth++) {
    const style = styles.get(id);
    const level = /^heading ?(\d)$/.exec(nameOf(id))?.[1];
    outlineLevel ??= level ? Number(level) - 1 : style?.outlineLevel;
    isListItem ??= style?.isListItem;
    id = style?.basedOn;
  }
  return { name: nameOf(paragraph.styleId), outlineLevel, isListItem };
}

/** The paragraphs of each footnote and endnote. */
async function readNotes(
  zip: ZipPackage,
  parts: ReadonlyMap<string, string>,
  builder: TextBuilder,
): Promise<Map<string, string[]>> {
  const notes = new Map<string, string[]>();
  let length = 0;
  const walker = new ParagraphWalker(builder, ({ text }) => {
    builder.expect((length += text.length + 1));
    const paragraphs = notes.get(walker.note) ?? [];
    paragraphs.push(text.trim());
    notes.set(walker.note, paragraphs);
  });
  for (const type of ["footnotes", "endnotes"]) await zip.parse(parts.get(type) ?? "", walker);
  return notes;
}

async function readTitle(zip: ZipPackage, part: string): Promise<string> {
  let [element, title] = ["", ""];
  await zip.parse(part, {
    open: (name) => void (element = name),
    close: () => void (element = ""),
    text: (text) => void (element === "title" && (title += text)),
  });
  return title.trim();
}
