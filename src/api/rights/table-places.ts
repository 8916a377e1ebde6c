import { pathPropertiesOf } from "../../tables/catalog/reach.js";
import type { Properties } from "../../tables/catalog/records.js";
import type { Permit } from "./permit.js";

/** A table writes and deletes at its location, and wherever its properties send writers. */
export async function admitPlaces(
  permit: Permit,
  location: string | undefined,
  properties: Properties = {},
): Promise<void> {
  for (const place of [location || [], pathPropertiesOf(properties)].flat()) await permit.admit(place, "write");
}
