// With what credentials, and at what endpoint, the files of another catalog's table are read.
import { quote, refuse } from "../../base/errors.js";
import { canonicalPath } from "../files/paths.js";
import type { CatalogDefinition, S3Credentials } from "./definition.js";
import type { Properties } from "./replies.js";
import type { LoadedTable } from "./rest-client.js";

export interface StorageAccess {
  readonly bucket: string;
  /** Undefined for AWS itself. */
  readonly endpoint?: string;
  readonly region?: string;
  readonly pathStyle?: boolean;
  readonly credentials: S3Credentials;
}

const EXPIRY = "s3.session-token-expires-at-ms";
/** AWS issues no temporary credentials for less than 15 minutes. */
const ASSUMED_LIFE_MS = 900_000;
const MIN_RENEWAL_MS = 1_000;

/**
 * Undefined if the catalog gives no way of its own to the file. The operator's keys go only to the operator's endpoint,
 * and this node's own credentials are never among the choices.
 */
export function storageAccessTo(
  path: string,
  table: LoadedTable,
  definition: CatalogDefinition,
): StorageAccess | undefined {
  const canonical = canonicalPath(path);
  const bucket = /^s3:\/\/([^/]+)/.exec(canonical)?.[1];
  if (bucket === undefined) return undefined;
  const [closest] = table.storageCredentials
    .filter(({ prefix }) => canonical.startsWith(canonicalPath(prefix)))
    .sort((a, b) => b.prefix.length - a.prefix.length);
  const properties = new Map([...table.properties, ...(closest?.config ?? [])]);
  const { s3 } = definition;
  const region = s3.region ?? properties.get("client.region") ?? properties.get("s3.region");
  if (s3.credentials) return { bucket, endpoint: s3.endpoint, region, credentials: s3.credentials };

  const credentials = credentialsIn(closest?.config) ?? credentialsIn(table.properties);
  if (!credentials) return undefined;
  const endpoint = s3.endpoint ?? checkEndpoint(properties.get("s3.endpoint") || undefined, definition);
  const style = s3.endpoint === undefined ? properties.get("s3.path-style-access")?.toLowerCase() : undefined;
  return { bucket, endpoint, region, pathStyle: style === undefined ? undefined : style === "true", credentials };
}

/** How long the credentials in a reply may be used before it is asked for again: half of what is left of their life. */
export function credentialLifeMs({ properties, storageCredentials }: LoadedTable, nowMs: number): number {
  const lives = [properties, ...storageCredentials.map(({ config }) => config)].map((config) => {
    if (config.has(EXPIRY)) return Number(config.get(EXPIRY)) - nowMs || 0;
    return config.has("s3.session-token") ? ASSUMED_LIFE_MS : Infinity;
  });
  return Math.max(MIN_RENEWAL_MS, lives.reduce((a, b) => Math.min(a, b)) / 2);
}

function credentialsIn(config: Properties | undefined): S3Credentials | undefined {
  const [accessKeyId, secretAccessKey] = [config?.get("s3.access-key-id"), config?.get("s3.secret-access-key")];
  if (!accessKeyId || !secretAccessKey) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: config?.get("s3.session-token") || undefined };
}

/** Plain HTTP on another host could be a service that trusts this node, such as its own S3 API. */
function checkEndpoint(endpoint: string | undefined, { name, url }: CatalogDefinition): string | undefined {
  if (endpoint === undefined) return undefined;
  const named = /^https?:\/\//i.test(endpoint) ? URL.parse(endpoint) : null;
  if (named && (named.protocol === "https:" || named.hostname === new URL(url).hostname)) return endpoint;
  const what = named ? `${quote(named.origin)}, which is neither HTTPS nor on the catalog's host` : "that is no URL";
  return refuse(`catalog ${quote(name)} names an S3 endpoint ${what}; give it an "s3.endpoint" in the catalogs file`);
}
