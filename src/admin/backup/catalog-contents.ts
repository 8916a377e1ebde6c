import type { Records, Section } from "../../storage/ledger/records.js";
import { LOCATIONS, PURGES, SEPARATOR, TABLES } from "../../tables/catalog/layout.js";
import type { Purge, TableRecord } from "../../tables/catalog/records.js";
import { TableHomes } from "./table-homes.js";

/** What a catalog's records say of where files lie. */
export interface CatalogContents {
  readonly tables: readonly TableRecord[];
  readonly purges: readonly Purge[];
  /** The folders of the tables that are live, staged or waiting for their purge. */
  readonly claims: readonly { readonly key: string; readonly folder: string }[];
  readonly homes: TableHomes;
}

export async function readContents(records: Records, storeUrl: string): Promise<CatalogContents> {
  const all = async <Value>(section: Section<Value>): Promise<[string, Value][]> => {
    const found: [string, Value][] = [];
    for await (const record of records.scan(section)) found.push(record);
    return found;
  };
  const tables = (await all(TABLES)).map(([, table]) => table);
  const purges = (await all(PURGES)).map(([, purge]) => purge);
  const claims = (await all(LOCATIONS)).map(([key]) => ({ key, folder: key.slice(0, key.lastIndexOf(SEPARATOR)) }));
  const ownLocations = [...tables, ...purges].map(({ ownLocation }) => ownLocation);
  return { tables, purges, claims, homes: new TableHomes(storeUrl, ownLocations) };
}
