import stringWidth from "string-width";

export const FONT_SIZE = 12;
/** Generous for a sans-serif face, since nothing can be measured without a browser. */
const CHARACTER_WIDTH = 0.56;

export function textWidth(text: string, fontSize = FONT_SIZE): number {
  return stringWidth(text) * fontSize * CHARACTER_WIDTH;
}

/** Breaks at spaces only. */
export function wrap(text: string, width: number, fontSize = FONT_SIZE): string[] {
  const lines: string[] = [];
  for (const word of text.split(/\s+/)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && textWidth(longer, fontSize) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}
