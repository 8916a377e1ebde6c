import { distance } from "fastest-levenshtein";
import { quote } from "./errors.js";

const COMPARED_LENGTH = 64;

/** The end of a message about an unknown name. */
export function suggestName(name: string, known: Iterable<string>): string {
  const nearest = nearestName(name, known);
  return nearest === undefined ? "" : `; the nearest name is ${quote(nearest)}`;
}

/** The known name that is most like it, letter case aside. */
export function nearestName(name: string, known: Iterable<string>): string | undefined {
  const fold = (text: string): string => text.slice(0, COMPARED_LENGTH).toLowerCase();
  let nearest: string | undefined;
  let least = Infinity;
  for (const candidate of known) {
    const edits = distance(fold(name), fold(candidate));
    if (edits < least) [nearest, least] = [candidate, edits];
  }
  return nearest;
}
