/** Splits at the commas that lie outside of parentheses, angle brackets and double quotes. */
export function splitList(text: string): string[] {
  const items: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: mark, index } of text.matchAll(/"[^"]*"|[(<>),]/g)) {
    if (mark === "(" || mark === "<") depth++;
    else if (mark === ")" || mark === ">") depth = Math.max(0, depth - 1);
    else if (mark === "," && depth === 0) {
      items.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return [...items, text.slice(start)].map((item) => item.trim());
}
