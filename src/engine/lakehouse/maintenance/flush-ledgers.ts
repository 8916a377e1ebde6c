// A server flushes a ledger's log a minute after a write. A command ends sooner, and each later one would read the log.
import { isTableBucket } from "../../../objects/table-buckets.js";
import type { Catalog } from "../../../tables/catalog/catalog.js";
import { splitS3Path } from "../../../tables/files/paths.js";
import type { LakehouseContext } from "../context.js";

/** Those of the catalog and of the hidden buckets at these locations, if their logs have `minEntries`. It never fails. */
export async function flushLedgers(
  { objects, onError }: LakehouseContext,
  catalog: Catalog,
  locations: Iterable<string>,
  minEntries: number,
): Promise<void> {
  try {
    await catalog.ledger.flush(minEntries);
    for (const location of locations) {
      const bucket = splitS3Path(location)?.bucket;
      if (bucket !== undefined && isTableBucket(bucket)) await objects.flushTableBucket(bucket, minEntries);
    }
  } catch (error) {
    onError("flushing the tables' records", error);
  }
}
