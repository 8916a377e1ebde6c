// A table of a catalog, which a command reads for its user.
import { lstat } from "node:fs/promises";
import { hasCode, quote, SeracError } from "../base/errors.js";
import { suggestName } from "../base/nearest-name.js";
import { systemRuntime } from "../base/runtime.js";
import { readCatalogsFile } from "../engine/lakehouse/sources/catalogs-file.js";
import { formatTableSource, parseTableSource, type TableSource } from "../engine/lakehouse/sources/table-source.js";
import { DATA_NAME } from "../ingest/source.js";
import { isAbsent } from "../storage/system-error.js";
import { checkBucketName } from "../tables/catalog/check-names.js";
import { parseTableName } from "../tables/catalog/names.js";
import { folderFiles } from "../tables/files/folder-files.js";
import { splitS3Path } from "../tables/files/paths.js";
import { routedFiles } from "../tables/files/routed-files.js";
import { s3Files } from "../tables/files/s3-files.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import type { CatalogDefinition } from "../tables/remote/definition.js";
import { RemoteCatalog } from "../tables/remote/remote-catalog.js";
import { pinIceberg } from "../tables/scan/pin-iceberg.js";
import type { Connection } from "./connect.js";
import type { IngestFlags } from "./ingest-flags.js";

type NamedSource = Exclude<TableSource, { location: string }>;
type Use = (table: PinnedTable) => Promise<void>;

const TIMEOUT_MS = 30_000;

/** Undefined if the argument is the path of something, or looks more like a mistyped one than like a table's name. */
export async function namedTableOf(argument: string): Promise<NamedSource | undefined> {
  const isMissing = await lstat(argument).then(() => false, isAbsent);
  if (!isMissing || DATA_NAME.test(argument)) return undefined;
  try {
    const source = parseTableSource(argument);
    if ("bucket" in source) checkBucketName(source.bucket);
    return "location" in source ? undefined : source;
  } catch (error) {
    if (hasCode(error, "invalid")) return undefined;
    throw error;
  }
}

export async function readNamedTable(
  source: NamedSource,
  flags: IngestFlags,
  serac: Connection,
  use: Use,
): Promise<void> {
  let isFound = false;
  const useFound: Use = (table) => ((isFound = true), use(table));
  try {
    if ("bucket" in source && serac.store) await serac.store.readTable(source, useFound);
    else await readRemote(await catalogOf(source, flags), source.table, flags, useFound);
  } catch (cause) {
    if (isFound || !hasCode(cause, "not_found")) throw cause;
    const message = `cannot read ${formatTableSource(source)}: there is no such file or folder, and ${cause.message}`;
    throw new SeracError("not_found", message, { cause });
  }
}

/** To a command, the server's own catalog is a REST catalog like any other. */
async function catalogOf(source: NamedSource, { endpoint = "", catalogs }: IngestFlags): Promise<CatalogDefinition> {
  if ("bucket" in source) {
    const url = `${endpoint.replace(/\/+$/, "")}/iceberg`;
    return { name: endpoint, url, warehouse: source.bucket, auth: { kind: "none" }, s3: {}, timeoutMs: TIMEOUT_MS };
  }
  const defined = catalogs === undefined ? [] : await readCatalogsFile(catalogs);
  const names = defined.map(({ name }) => name);
  const found = defined.find(({ name }) => name === source.catalog);
  if (found) return found;
  const advice = suggestName(source.catalog, names) || "; define it with --catalogs <file>";
  throw new SeracError("not_found", `no catalog is named ${quote(source.catalog)}${advice}`);
}

/** Files for which the catalog gives no credentials are read with the user's own access. */
async function readRemote(definition: CatalogDefinition, table: string, flags: IngestFlags, use: Use): Promise<void> {
  const [local, s3] = [folderFiles("/"), s3Files({ endpoint: flags.s3Endpoint })];
  const own = routedFiles((path) => (splitS3Path(path) ? s3 : local));
  const catalog = new RemoteCatalog(definition, own, systemRuntime);
  try {
    const { namespace, name } = parseTableName(definition.name, table);
    await use(pinIceberg(await catalog.open({ namespace, name }), {}));
  } finally {
    await Promise.all([catalog.close(), s3.close()]);
  }
}
