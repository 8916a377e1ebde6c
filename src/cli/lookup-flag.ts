import { lookupShape } from "../api/v1/requests/reads.js";
import { quote, refuse } from "../base/errors.js";
import type { Lookup } from "../engine/operations.js";
import { jsonOf, LOOKUP_FORM } from "./query-flags.js";

const LOOKUP =
  /^(\S+) +on +([^\s=]+)(?: *= *(\S+))?(?: +select +([^\s,]+(?: *, *[^\s,]+)*))?(?: +as +(\S+))?( +all)?$/i;

/** The JSON of the API is for the names that hold a space, a comma or an equals sign. */
export function parseLookup(given: string): Lookup {
  const text = given.trim();
  const [, table, field, column, columns, as, all] = LOOKUP.exec(text) ?? [];
  const written = { table, field, column, select: columns?.split(/ *, */), as, all: all ? true : undefined };
  return (
    lookupShape.safeParse(text.startsWith("{") ? jsonOf(text) : written).data ??
    refuse(`--lookup is ${quote(given)}; give "${LOOKUP_FORM}", or a lookup's JSON as in POST /v1/query`)
  );
}
