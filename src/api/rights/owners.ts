import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { type ActionName, RIGHT_OF, serviceOf } from "../../access/actions.js";
import { type Need, needsOn } from "../../access/rights.js";
import { quote, unless } from "../../base/errors.js";
import type { Engine } from "../../engine/engine.js";
import { indexIdOf } from "../../engine/lakehouse/index-tables/index-files.js";
import { INDEX_NAMESPACE } from "../../engine/lakehouse/index-tables/index-tables.js";
import { isTableBucket, TABLE_BUCKET_SUFFIX } from "../../objects/table-buckets.js";
import { ownerOf } from "../../tables/catalog/homes.js";
import type { TableName } from "../../tables/catalog/names.js";
import type { PlaceUse } from "../../tables/catalog/reach.js";
import type { Records } from "../../storage/ledger/records.js";
import type { IndexName } from "../../vectors/root.js";
import { POLICY_DELAY_MS } from "./standings.js";

const MAX_KNOWN_INDEXES = 100_000;
const PARALLEL_READS = 32;
/** To read an index's files is to list its vectors. */
const READ_INDEX: ActionName[] = ["s3vectors:ListVectors", "s3vectors:GetVectors"];

/** Some names stand for another thing's data. This finds that thing, on which the right is needed. */
export class Owners {
  /** By UUID. An index never changes its name. */
  private readonly indexes = new LRUCache<string, IndexName>({ max: MAX_KNOWN_INDEXES });
  /** A search reads every index's root. One runs at a time, and all that ask meanwhile share the next. */
  private readonly searches = pLimit(1);
  private nextSearch: Promise<void> | undefined;

  constructor(private readonly engine: Engine) {}

  /** Undefined if the need means what it says. */
  behind(need: Need): Promise<Need[]> | undefined {
    const { action, bucket = "", table } = need;
    if (table && "name" in table) return isAmongIndexes(table) ? this.behindIndexTable(need, table) : undefined;
    if (!bucket.endsWith(TABLE_BUCKET_SUFFIX) || serviceOf(action) !== "s3") return undefined;
    const use = RIGHT_OF[action] === "read" ? "read" : "write";
    const shownAs = `the table whose files lie in bucket ${quote(bucket)}`;
    const indexId = indexIdOf(bucket);
    if (indexId !== undefined)
      return this.indexWith(indexId).then((name) => needsOn({ ...name, shownAs }, ...READ_INDEX));
    if (!isTableBucket(bucket)) return undefined;
    return this.atHome(`s3://${bucket}`, bucket.slice(0, -TABLE_BUCKET_SUFFIX.length), use, shownAs);
  }

  /** What it takes to have the server read, or write and delete, the files below a location. */
  async ofLocation(location: string, use: PlaceUse): Promise<Need[]> {
    const place = this.engine.lakehouse.locations.placeOf(location);
    if (!place)
      return [{ action: "serac:UseServerCredentials", shownAs: `the whole server, as ${quote(location)} needs` }];
    if ("tableId" in place) {
      const needs = await this.atHome(place.home, place.tableId, use, `the table at ${quote(location)}`);
      // A table can read wherever it can write.
      return use === "read" ? needs : needs.flatMap((need) => [need, { ...need, action: "s3tables:GetTableData" }]);
    }
    const objects = { bucket: place.bucket, key: place.key && `${place.key}/`, extent: "all" } as const;
    return use === "read"
      ? needsOn(objects, "s3:GetObject")
      : needsOn(objects, "s3:PutObject", "s3:DeleteObject", "s3:GetObject");
  }

  /** Spares the search, when the catalog has just named an index's files. */
  noteIndex(location: string, name: IndexName): void {
    const id = indexIdOf(location.slice("s3://".length));
    if (id !== undefined) this.indexes.set(id, name);
  }

  /** A table that had the name before the vector bucket was made is still a table. */
  private async behindIndexTable(need: Need, table: TableName): Promise<Need[]> {
    if (RIGHT_OF[need.action] !== "read") return [need];
    const stored = await this.engine.lakehouse.catalog
      .getTable(table)
      .catch(unless("not_found"))
      .catch(unless("invalid"));
    if (stored?.metadataLocation !== undefined) return [need];
    const index = { bucket: table.bucket, index: table.name };
    const onIndex =
      need.action === "s3tables:GetTableData" ? needsOn(index, ...READ_INDEX) : needsOn(index, "s3vectors:GetIndex");
    // A reader passes over a table that has no metadata yet.
    return stored ? [need, ...onIndex] : onIndex;
  }

  /** With no known owner, it takes a right on the whole server. */
  private async atHome(home: string, id: string, use: PlaceUse, shownAs: string): Promise<Need[]> {
    const { catalog, locations } = this.engine.lakehouse;
    const find = (records: Records) => ownerOf(records, locations.files, home, id);
    const owner =
      (await catalog.ledger.read(find, { maxStalenessMs: POLICY_DELAY_MS })) ?? (await catalog.ledger.read(find));
    const table = { bucket: owner?.bucket, table: { id: owner?.id ?? id }, shownAs };
    return needsOn(table, use === "read" ? "s3tables:GetTableData" : "s3tables:PutTableData");
  }

  private async indexWith(uuid: string): Promise<IndexName | undefined> {
    if (!this.indexes.has(uuid)) await (this.nextSearch ??= this.searches(() => this.search()));
    return this.indexes.get(uuid);
  }

  private async search(): Promise<void> {
    this.nextSearch = undefined;
    const { indexes } = this.engine;
    const names: IndexName[] = [];
    for await (const name of indexes.namesEverUsed()) names.push(name);
    await pLimit(PARALLEL_READS).map(names, async (name) => {
      const info = await indexes.get(name).catch(unless("not_found")).catch(unless("corrupt"));
      if (info) this.indexes.set(info.uuid, name);
    });
  }
}

function isAmongIndexes({ namespace }: TableName): boolean {
  return namespace.length === 1 && namespace[0] === INDEX_NAMESPACE;
}
