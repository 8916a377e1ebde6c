/** HTML or SVG that is safe as it is. Only `markup` and `trusted` make it, so that no string goes in unescaped. */
export interface Markup {
  readonly source: string;
}

type Part = string | number | Markup | readonly Markup[];

export const trusted = (source: string): Markup => ({ source });

/** A template tag that escapes every string put into it. */
export function markup(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return trusted(String.raw({ raw: strings }, ...parts.map(sourceOf)));
}

function sourceOf(part: Part): string {
  if (typeof part !== "object") return escape(String(part));
  return "source" in part ? part.source : part.map(sourceOf).join("");
}

/** XML has no way to write a control character. */
function escape(text: string): string {
  return text.replace(/[\p{Cc}\ufffe\uffff]/gu, " ").replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}
