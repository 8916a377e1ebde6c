// The two routes of the Iceberg REST protocol that a reader needs.
import { MIB } from "../../base/bytes.js";
import { quote, refuse, SeracError } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";
import { percentEncode } from "../../base/sigv4.js";
import { joinDotted } from "../catalog/names.js";
import { parseTableMetadata, type TableMetadata } from "../table-metadata.js";
import { Authorizer } from "./authorizer.js";
import type { CatalogDefinition } from "./definition.js";
import { type HttpReply, type Peer, send } from "./http.js";
import { configShape, describeStatus, parseReply, type Properties, tableShape } from "./replies.js";

export interface RemoteName {
  readonly namespace: readonly string[];
  readonly name: string;
}

export interface LoadedTable {
  readonly metadataLocation: string;
  readonly metadata: TableMetadata;
  readonly etag: string | undefined;
  /** The catalog's, with the table's own over them. */
  readonly properties: Properties;
  readonly storageCredentials: readonly { readonly prefix: string; readonly config: Properties }[];
}

const MAX_CONFIG_BYTES = MIB;
const MAX_TABLE_BYTES = 256 * MIB;
const UNIT_SEPARATOR = "%1F";
/** 419 is the spec's status for a token that has expired. */
const NOT_AUTHENTICATED = new Set([401, 419]);

/** Every request goes below the operator's URL: a `uri` among the catalog's overrides is not followed. */
export class RestClient {
  readonly label: string;
  private readonly closing = new AbortController();
  private readonly peer: Peer;
  private readonly authorizer: Authorizer;
  private config: Promise<Properties> | undefined;

  constructor(
    private readonly definition: CatalogDefinition,
    runtime: Runtime,
  ) {
    this.label = `catalog ${quote(definition.name)}`;
    this.peer = { label: this.label, timeoutMs: definition.timeoutMs, runtime, signal: this.closing.signal };
    this.authorizer = new Authorizer(definition.auth, this.peer);
  }

  /** Gives `known` itself if the catalog says that it is current. */
  async loadTable(table: RemoteName, known?: LoadedTable): Promise<LoadedTable> {
    const config = await (this.config ??= this.fetchConfig().catch((error: unknown) => {
      this.config = undefined;
      throw error;
    }));
    const headers = {
      "x-iceberg-access-delegation": "vended-credentials",
      ...(known?.etag && { "if-none-match": known.etag }),
    };
    const reply = await this.get(this.pathOf(table, config), MAX_TABLE_BYTES, headers);
    if (reply.status === 304 && known) return known;
    const dotted = quote(joinDotted([...table.namespace, table.name]));
    if (reply.status === 404) {
      // The warehouse may have been made again, under another prefix.
      this.config = undefined;
      throw new SeracError("not_found", `${this.label} has no table ${dotted} (${describeStatus(reply)})`);
    }
    if (reply.status !== 200) throw this.failure(`table ${dotted}`, reply);

    const loaded = parseReply(this.label, tableShape, reply);
    const properties = new Map([...config, ...loaded.config]);
    if (properties.get("scan-planning-mode")?.toLowerCase() === "server") {
      throw new SeracError(
        "unsupported",
        `${this.label} allows only server-side scan planning for table ${dotted}, which this release cannot use`,
      );
    }
    const metadataLocation = loaded["metadata-location"] ?? `${this.definition.name}:${dotted}`;
    return {
      metadataLocation,
      metadata: parseTableMetadata(metadataLocation, loaded.metadata),
      etag: reply.headers.get("etag") ?? undefined,
      properties,
      storageCredentials: loaded["storage-credentials"] ?? [],
    };
  }

  close(): void {
    this.closing.abort();
  }

  private async fetchConfig(): Promise<Properties> {
    const { warehouse, prefix } = this.definition;
    const query = warehouse === undefined ? "" : `?warehouse=${percentEncode(warehouse)}`;
    const reply = await this.get(`config${query}`, MAX_CONFIG_BYTES);
    if (reply.status !== 200) throw this.failure("its configuration", reply);
    const { defaults, overrides } = parseReply(this.label, configShape, reply);
    return new Map([...defaults, ...(prefix === undefined ? [] : [["prefix", prefix] as const]), ...overrides]);
  }

  private pathOf({ namespace, name }: RemoteName, config: Properties): string {
    // The catalog sends these two ready for a URL, and a prefix may have several segments.
    const keepEscapes = (text: string): string => text.replace(/[?#\\]|[^!-~]+/g, percentEncode);
    const prefix = (config.get("prefix") ?? "").split("/").filter(Boolean).map(keepEscapes);
    const separator = keepEscapes(config.get("namespace-separator") || UNIT_SEPARATOR).replaceAll("/", "%2F");
    const path = [...prefix, "namespaces", namespace.map(percentEncode).join(separator), "tables", percentEncode(name)];
    const dots = path.find((segment) => /^(?:\.|%2e){1,2}$/i.test(segment));
    if (dots !== undefined) refuse(`${quote(dots)} cannot be part of a URL of ${this.label}`);
    return path.join("/");
  }

  private async get(path: string, maxBytes: number, headers: Record<string, string> = {}): Promise<HttpReply> {
    const url = `${this.definition.url}/v1/${path}`;
    for (let isFirst = true; ; isFirst = false) {
      const proof = await this.authorizer.headersFor(url);
      const reply = await send(this.peer, { url, headers: { ...headers, ...proof }, maxBytes });
      if (!NOT_AUTHENTICATED.has(reply.status) || !this.authorizer.discard(proof) || !isFirst) return reply;
    }
  }

  /** Never "invalid": the caller's request is not at fault. */
  private failure(what: string, reply: HttpReply): SeracError {
    const { status } = reply;
    let advice = 'check its "url" and "warehouse" in the catalogs file';
    if (status >= 300 && status < 400) advice = 'it redirects, so give the final address as its "url"';
    if (NOT_AUTHENTICATED.has(status)) advice = "it does not accept this node's credentials; check the catalogs file";
    if (status === 403) advice = "this node's credentials may not read it";
    if (status >= 500 || status === 429 || status === 408) advice = "it is busy or failing; try again later";
    return new SeracError("unavailable", `${this.label} did not give ${what} (${describeStatus(reply)}): ${advice}`);
  }
}
