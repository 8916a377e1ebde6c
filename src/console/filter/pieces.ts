// Cuts a condition into pieces. Unlike the server's lexer it takes any text, since one that is being typed is seldom whole.

export interface Piece {
  readonly kind: "comment" | "string" | "quoted" | "number" | "word" | "symbol";
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const PATTERNS: readonly (readonly [Piece["kind"], RegExp])[] = [
  ["comment", /--.*|\/\*[^]*?(?:\*\/|$)/],
  ["string", /'(?:[^']|'')*'?/],
  ["quoted", /"(?:[^"]|"")*"?|`(?:[^`]|``)*`?/],
  ["number", /-?\d[\d.eE]*/],
  ["word", /[\p{L}_][\p{L}\p{N}\p{M}_$.]*/u],
  ["symbol", /<>|<=|>=|!=|@>|&&|\S/],
];
const PIECE = new RegExp(PATTERNS.map(([, { source }]) => `(${source})`).join("|"), "gu");

export function piecesOf(where: string): Piece[] {
  return Array.from(where.matchAll(PIECE), ({ 0: text, index: start, ...groups }) => {
    const [kind] = PATTERNS.find((_, position) => groups[position + 1] !== undefined)!;
    return { kind, text, start, end: start + text.length };
  });
}

/** What the grammar goes by: a symbol, or a word in capitals. */
export function tagOf(piece: Piece | undefined): string {
  return piece?.kind === "word" || piece?.kind === "symbol" ? piece.text.toUpperCase() : "";
}

/** A name or a string without its quotes, of which the closing one may be missing. */
export function contentOf({ kind, text }: Piece): string {
  if (kind !== "string" && kind !== "quoted") return text;
  const mark = text[0]!;
  return text.slice(1).replace(new RegExp(`${mark}(${mark}?)`, "g"), "$1");
}
