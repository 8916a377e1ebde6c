import { refuse } from "../base/errors.js";
import { isJsonObject } from "../base/json.js";
import { plainRequest } from "../client/plain-request.js";
import type { Selector } from "../query/selector.js";

/**
 * An S3 Vectors filter, such as `{ year: { $gte: 2024 } }`; an SQL condition, as a string or as `{ where, params }`; or
 * both in one object. To filter on a field that is named "where", write `{ where: { $eq: "Oslo" } }`.
 */
export type SeracFilter = string | object;

/** An empty filter, which LangChain uses for none, gives an empty selector. Serac judges all else. */
export function toSelector(given: SeracFilter | undefined): Selector {
  const { filter, ...condition } = plainRequest(partsOf(given ?? {}));
  return isJsonObject(filter) && Object.keys(filter).length === 0 ? condition : { ...condition, filter };
}

function partsOf(filter: SeracFilter): Record<string, unknown> {
  if (typeof filter === "string") return { where: filter, filter: {} };
  const { where, params, ...others }: Record<string, unknown> = { ...filter };
  return typeof where === "string" ? { where, params, filter: others } : { filter };
}

/** LangChain passes over options that it does not know, and a condition that was lost so would select every row. */
export function refuseStrayCondition(options: object): void {
  const { searchKwargs }: { searchKwargs?: object } = options;
  const names = [...Object.keys(options), ...Object.keys(searchKwargs ?? {}).map((name) => `searchKwargs.${name}`)];
  const stray = names.find((name) => name !== "filter" && /^(searchKwargs\.)?(where|filters?)$/.test(name));
  if (stray) refuse(`"${stray}" is no option here; write { filter: { where, params } }`);
}
