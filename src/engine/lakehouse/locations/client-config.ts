import type { Encryption } from "../../../storage/s3/encryption.js";
import type { LakehouseOptions } from "../context.js";

type Properties = Record<string, string>;

const DEFAULT_REGION = "us-east-1";
/** Our S3 API wants a signature. Without keys it takes any; with keys, the catalog puts a token in their place. */
const PLACEHOLDER_KEY = "serac";

/** Iceberg's Java library reads the first name; PyIceberg and DuckDB read either. */
const regionProperties = (region: string): Properties => ({ "client.region": region, "s3.region": region });
const endpointProperties = (url: string): Properties => ({ "s3.endpoint": url, "s3.path-style-access": "true" });

export function ownS3Config(serverUrl: string): Properties {
  return {
    ...endpointProperties(new URL(serverUrl).origin),
    ...regionProperties(DEFAULT_REGION),
    "s3.access-key-id": PLACEHOLDER_KEY,
    "s3.secret-access-key": PLACEHOLDER_KEY,
  };
}

/** Where the node's S3 server is. The client brings its own credentials. */
export function storeS3Config(s3: LakehouseOptions["s3"] = {}): Properties {
  const { env } = process;
  const endpoint = s3.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  const region = s3.region || env.AWS_REGION || env.AWS_DEFAULT_REGION || (endpoint && DEFAULT_REGION);
  return {
    ...(endpoint && endpointProperties(withoutUser(endpoint))),
    ...(region && regionProperties(region)),
    ...encryptionProperties(s3.encryption),
  };
}

/** Iceberg's Java library reads these. */
function encryptionProperties(encryption: Encryption | undefined): Properties {
  if (!encryption) return {};
  const { algorithm, kmsKey } = encryption;
  return { "s3.sse.type": algorithm === "AES256" ? "s3" : "kms", ...(kmsKey && { "s3.sse.key": kmsKey }) };
}

function withoutUser(endpoint: string): string {
  const { origin, pathname } = new URL(endpoint);
  return origin + pathname.replace(/\/$/, "");
}
