import { z } from "zod";
import { refuseField } from "./errors.js";
import { list, optional } from "./members.js";

const MAX_ENTRIES = 10;

/** Text search configurations, or the texts of a query. */
export const textSearchEntries = optional(list(z.unknown(), 0, MAX_ENTRIES));

export function refuseTextSearch(path: string, entries: readonly unknown[] | undefined): void {
  if (entries?.length) refuseField(path, "belongs to text search, which is not supported; leave it out");
}
