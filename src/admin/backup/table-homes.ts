import { TABLES_PREFIX } from "../../tables/catalog/layout.js";
import { canonicalPath, splitS3Path } from "../../tables/files/paths.js";

/** Where a store on S3 keeps the files of its catalog's tables, a folder for each. */
export const TABLE_DATA_PREFIX = `${TABLES_PREFIX}data/`;

export const folderOfKey = (key: string): string => key.slice(TABLE_DATA_PREFIX.length).split("/", 1)[0]!;

/** The URLs under which tables record the files of `tables/data/`: the store's own, and those that it had before a move. */
export class TableHomes {
  readonly urls = new Set<string>();

  /** `ownLocations` are those that Serac has made for tables. */
  constructor(storeUrl: string, ownLocations: Iterable<string | undefined>) {
    if (splitS3Path(storeUrl)) this.urls.add(storeUrl);
    for (const location of ownLocations) {
      const at = location?.lastIndexOf(`/${TABLE_DATA_PREFIX}`) ?? -1;
      if (at >= 0) this.urls.add(location!.slice(0, at));
    }
  }

  /** Undefined for a path that lies elsewhere. */
  keyOf(path: string): string | undefined {
    const canonical = canonicalPath(path);
    for (const url of this.urls)
      if (canonical.startsWith(`${url}/${TABLE_DATA_PREFIX}`)) return canonical.slice(url.length + 1);
    return undefined;
  }
}
