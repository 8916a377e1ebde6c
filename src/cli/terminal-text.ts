export { printable } from "../base/printable.js";

/** Such as "1 row" or "2,000 rows". */
export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
