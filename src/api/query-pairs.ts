/** A URL's query, split in one way for the signature and for the handler, so that what is signed is what is read. */
export function splitQuery(query: string, decode: (text: string) => string): [string, string][] {
  return query
    .replaceAll("+", " ")
    .split("&")
    .filter((pair) => pair !== "")
    .map((pair) => {
      const at = pair.indexOf("=");
      return at < 0 ? [decode(pair), ""] : [decode(pair.slice(0, at)), decode(pair.slice(at + 1))];
    });
}
