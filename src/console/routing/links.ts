// Every address that the console links to is made here, so stored text reaches one only encoded.
import { ENDPOINTS } from "../../contract/endpoints.js";
import type { TableRequest } from "../../engine/lakehouse/tables/requests.js";
import type { IndexName } from "../../vectors/root.js";

export const CONSOLE_PATH = "/console";

/** Those that are undefined or empty are left out. */
export type LinkParams = Readonly<Record<string, string | number | undefined>>;

/** An origin that is no bucket's name is a URL, or a name that the user chose. */
const BUCKET_NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;

function queryOf(params: LinkParams): string {
  const given = Object.entries(params).flatMap(([name, value = ""]) => (value === "" ? [] : [[name, String(value)]]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export function consoleLink(path: readonly string[], params: LinkParams = {}): string {
  const segments = path.filter((name) => name !== "").map((name) => encodeURIComponent(name.toWellFormed()));
  return [CONSOLE_PATH, ...segments].join("/") + queryOf(params);
}

export function bucketLink(bucket: string, tab = "", params?: LinkParams): string {
  return consoleLink(["buckets", bucket, tab], params);
}

export function indexLink({ bucket, index }: IndexName, tab = "", params?: LinkParams): string {
  return consoleLink(["indexes", bucket, index, tab], params);
}

export function tableLink({ bucket, table }: TableRequest, tab = "", params?: LinkParams): string {
  return consoleLink(["tables", bucket, table, tab], params);
}

/** The present page, with some parameters changed. */
export function changedLink(changes: LinkParams): string {
  return location.pathname + queryOf({ ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

export interface StoredObject {
  readonly bucket: string;
  readonly key: string;
  readonly href: string;
}

/**
 * The stored object itself, if the origin is a bucket. The server sends it sandboxed. A blob: URL of its bytes would
 * have the console's origin.
 */
export function storedObjectOf(origin: string | undefined, key: string): StoredObject | undefined {
  if (origin === undefined || !BUCKET_NAME.test(origin)) return undefined;
  const href = `/v1${ENDPOINTS.getObject.path.replace(":bucket", origin)}?key=${encodeURIComponent(key.toWellFormed())}`;
  return { bucket: origin, key, href };
}
