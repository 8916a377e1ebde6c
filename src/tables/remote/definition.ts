export interface S3Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export type CatalogAuth =
  | { readonly kind: "none" }
  | { readonly kind: "bearer"; readonly token: string }
  | {
      readonly kind: "oauth2";
      readonly tokenUrl: string;
      readonly clientId: string;
      readonly clientSecret: string;
      readonly scope: string;
    }
  /** With this node's own AWS credentials. */
  | { readonly kind: "sigv4"; readonly service: string; readonly region: string };

/** Another Iceberg REST catalog, as the operator defined it. It holds secrets, so it is never stored or shown. */
export interface CatalogDefinition {
  readonly name: string;
  /** What comes before `/v1`, with no trailing slash. */
  readonly url: string;
  readonly warehouse?: string;
  /** For a catalog whose configuration names none. */
  readonly prefix?: string;
  readonly auth: CatalogAuth;
  /** These win over what the catalog says. */
  readonly s3: { readonly endpoint?: string; readonly region?: string; readonly credentials?: S3Credentials };
  readonly timeoutMs: number;
}
