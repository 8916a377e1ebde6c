import type { ComponentChild, JSX } from "preact";
import { useState } from "preact/hooks";
import { excerptOf, type Span } from "./highlights.js";

const EXCERPT_CHARACTERS = 420;

/** A text with some spans marked, which are in order and apart. Of a long one, at first only the part that has most. */
export function Excerpt({ text, spans }: { readonly text: string; readonly spans: readonly Span[] }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const isLong = text.length > 1.25 * EXCERPT_CHARACTERS;
  const [from, to] = isLong && !isWhole ? excerptOf(text, spans, EXCERPT_CHARACTERS) : [0, text.length];

  const pieces: ComponentChild[] = [];
  let at = from;
  for (const [start, end] of spans) {
    if (end <= at || start >= to) continue;
    pieces.push(text.slice(at, start), <mark>{text.slice(Math.max(at, start), Math.min(end, to))}</mark>);
    at = Math.min(end, to);
  }
  return (
    <p class={isWhole ? "excerpt stored-text" : "excerpt"}>
      {from > 0 && "… "}
      {pieces}
      {text.slice(at, to)}
      {to < text.length && "…"}{" "}
      {isLong && (
        <button type="button" class="link" onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show less" : "Show all"}
        </button>
      )}
    </p>
  );
}
