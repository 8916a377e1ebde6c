import { quote } from "../base/errors.js";

const NAMED = 3;

/** Such as `4 of 1,200`. */
export function share(part: number, whole: number): string {
  return `${part.toLocaleString("en-US")} of ${whole.toLocaleString("en-US")}`;
}

/** Such as `"a", "b", "c", …`. */
export function firstFew(ids: readonly string[]): string {
  return [...ids.slice(0, NAMED).map(quote), ...(ids.length > NAMED ? ["…"] : [])].join(", ");
}
