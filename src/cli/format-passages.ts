import type { Citation, Passage } from "../rag/passage.js";
import { printable } from "./terminal-text.js";

/** Keeps line ends and tabs, which a terminal may obey. */
export function multiline(text: string): string {
  return text.replace(/[^\n\t]+/g, (part) => printable(part.replaceAll("\r", "")));
}

/** Only a passage's first line begins at the margin, so no stored text can pass for one. */
export function formatPassages(passages: readonly Passage[]): string {
  return passages.map((each) => `${placeOf(each)}\n${multiline(each.text).replace(/^(?=.)/gm, "    ")}\n`).join("\n");
}

/** The passages that are cited or, if none is, all that the model was given. */
export function formatSources(passages: readonly Passage[], citations: readonly Citation[]): string {
  const cited = passages.filter((passage) => citations.some(({ number }) => number === passage.number));
  return (cited.length > 0 ? cited : passages).map((passage) => `${placeOf(passage)}\n`).join("");
}

function placeOf({ number, source, page, heading, title }: Passage): string {
  return printable([`[${number}] ${source}`, page && `page ${page}`, heading ?? title].filter(Boolean).join(", "));
}
