import type { JsonObject } from "../base/json.js";
import type { Selector } from "./selector.js";

/** The rows that also pass `condition`. `where` must be known to parse, or it could reach out of its brackets. */
export function narrowSelector({ where, params, filter }: Selector, condition: string, values: JsonObject): Selector {
  // The line's end closes a comment that `where` may end in.
  const both = where === undefined ? condition : `(${where}\n) AND ${condition}`;
  return { where: both, params: { ...params, ...values }, filter };
}
