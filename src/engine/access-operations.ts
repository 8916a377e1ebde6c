// Keys and tokens, as plain values.
import type { Grant } from "../access/caller.js";
import type { JsonObject } from "../base/json.js";

/** What is taken away from a view of the store. */
export interface Scope {
  /** What has a security label is seen only with that label. An empty list leaves what has none. */
  readonly labels?: readonly string[];
  /** In S3 Vectors' filter language. Only the rows that pass it are seen. */
  readonly filter?: JsonObject;
}

export interface EndUser extends Scope {
  /** A name for the audit log. It allows nothing. */
  readonly subject?: string;
}

export interface CreateKeyRequest extends Scope {
  readonly name: string;
  readonly grants: readonly Grant[];
  readonly requestsPerSecond?: number;
  /** An ISO time; never by default. */
  readonly expires?: string;
}

export interface CreateTokenRequest extends EndUser {
  /** By default the caller's. */
  readonly grants?: readonly Grant[];
  /** How long it lasts: 900 by default, and 43,200 at most. */
  readonly seconds?: number;
}

export interface Allowance {
  readonly grants: readonly Grant[];
  readonly labels?: readonly string[];
  /** A row must pass each. */
  readonly filters?: readonly JsonObject[];
  readonly requestsPerSecond?: number;
  readonly expires?: string;
}

export interface KeyDescription extends Allowance {
  readonly id: string;
  readonly name: string;
  readonly created: string;
  readonly revoked?: string;
  /** Whether its secret lies in the store under a master key. */
  readonly sealed: boolean;
}

export interface CallerDescription extends Allowance {
  /** Absent on a server without keys. */
  readonly keyId?: string;
  readonly keyName?: string;
  readonly tokenId?: string;
  readonly subject?: string;
}

/** One secret in two forms. No later call shows it again. */
export interface Secrets {
  /** For `Authorization: Bearer`. */
  readonly apiKey: string;
  /** For an AWS SDK. Only a token has a `sessionToken`. */
  readonly credentials: {
    readonly accessKeyId: string;
    readonly secretAccessKey: string;
    readonly sessionToken?: string;
  };
}

export interface AccessOperations {
  /** For an admin of the whole server. From the first key on, the store's servers demand one. */
  createKey(request: CreateKeyRequest): Promise<KeyDescription & Secrets>;
  listKeys(request: Record<never, never>): Promise<{ readonly keys: readonly KeyDescription[] }>;
  /** `key` is an id or a name. The key and its tokens end within 5 seconds, on every node. */
  revokeKey(request: { readonly key: string }): Promise<KeyDescription>;
  /** It gets no more than the caller has, and ends no later. */
  createToken(request: CreateTokenRequest): Promise<CallerDescription & Secrets>;
  /** Whom the server takes the caller for. */
  whoAmI(request: Record<never, never>): Promise<CallerDescription>;
}
