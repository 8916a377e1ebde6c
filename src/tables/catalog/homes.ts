// Whose files lie at a location that Serac made. That outlasts the table: clients write before it is committed, delete
// after it is dropped, and register it again.
import { type Records, section } from "../../storage/ledger/records.js";
import type { FileSystem } from "../files/file-system.js";
import { claimsAt, isBelow, locationsOf } from "./claims.js";
import { TABLES } from "./layout.js";

/** A table bucket's name, by the id of the table that a location was made for. */
export const HOMES = section<string>("home");

/** `location` was made for the table `id`. Undefined if nothing is known of it. */
export async function ownerOf(
  records: Records,
  files: FileSystem,
  location: string,
  id: string,
): Promise<{ bucket: string; id: string } | undefined> {
  const own = await records.get(TABLES, id);
  if (own) return { bucket: own.name.bucket, id };
  for await (const { tableId } of claimsAt(records, files, location)) {
    const heir = await records.get(TABLES, tableId);
    const liesThere = heir && locationsOf(heir).some((place) => isBelow(files, location, `${place}/`));
    if (liesThere) return { bucket: heir.name.bucket, id: tableId };
  }
  const bucket = await records.get(HOMES, id);
  return bucket === undefined ? undefined : { bucket, id };
}
