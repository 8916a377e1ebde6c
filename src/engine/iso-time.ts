import { quote, refuse } from "../base/errors.js";
import { parseInstant } from "../base/instants.js";

/** The time that a request gives as `property`, in milliseconds. */
export function isoTimeMs(property: string, text: string): number {
  return Math.floor(
    Number(parseInstant(text) ?? refuse(`"${property}" must be an ISO time, not ${quote(text)}`)) / 1000,
  );
}
