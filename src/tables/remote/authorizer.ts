import { MIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import type { CatalogAuth, S3Credentials } from "./definition.js";
import { type Peer, send } from "./http.js";
import { describeStatus, parseReply, tokenShape } from "./replies.js";
import { signGet } from "./sigv4.js";

type Headers = Record<string, string>;

interface Token {
  readonly value: string;
  readonly renewAtMs: number;
}

const DEFAULT_LIFE_SECONDS = 3600;
/** Of a token's life. */
const RENEWAL_SHARE = 0.9;

/** Gives the headers that prove to a catalog who this node is. */
export class Authorizer {
  private token: Token | undefined;
  private renewal: Promise<Token> | undefined;
  private awsCredentials: (() => Promise<S3Credentials>) | undefined;

  constructor(
    private readonly auth: CatalogAuth,
    private readonly peer: Peer,
  ) {}

  async headersFor(url: string): Promise<Headers> {
    const { auth } = this;
    const { clock } = this.peer.runtime;
    switch (auth.kind) {
      case "none":
        return {};
      case "bearer":
        return { authorization: `Bearer ${auth.token}` };
      case "sigv4":
        return signGet(url, { ...auth, credentials: await this.ownCredentials(auth.region), nowMs: clock.now() });
      case "oauth2":
        if (!this.token || clock.now() >= this.token.renewAtMs) {
          this.token = await (this.renewal ??= this.fetchToken(auth).finally(() => (this.renewal = undefined)));
        }
        return { authorization: `Bearer ${this.token.value}` };
    }
  }

  /** After the catalog has turned these headers down. True if others may fare better. */
  discard(headers: Headers): boolean {
    if (headers.authorization === `Bearer ${this.token?.value}`) this.token = undefined;
    return this.auth.kind === "oauth2";
  }

  private async fetchToken(auth: Extract<CatalogAuth, { kind: "oauth2" }>): Promise<Token> {
    const label = `the token endpoint of ${this.peer.label}`;
    const askedAtMs = this.peer.runtime.clock.now();
    const form = { client_id: auth.clientId, client_secret: auth.clientSecret, scope: auth.scope };
    const reply = await send(
      { ...this.peer, label },
      {
        url: auth.tokenUrl,
        headers: { "content-type": "application/x-www-form-urlencoded" },
        body: new URLSearchParams({ grant_type: "client_credentials", ...form }).toString(),
        maxBytes: MIB,
      },
    );
    if (reply.status !== 200) {
      const advice = reply.status >= 500 ? "try again later" : 'check "oauth2" in the catalogs file, and the secret';
      throw new SeracError("unavailable", `${label} gave no token (${describeStatus(reply)}); ${advice}`);
    }
    const { access_token: value, expires_in: seconds = DEFAULT_LIFE_SECONDS } = parseReply(label, tokenShape, reply);
    return { value, renewAtMs: askedAtMs + seconds * 1000 * RENEWAL_SHARE };
  }

  /** From the SDK's usual chain, which renews them. */
  private async ownCredentials(region: string): Promise<S3Credentials> {
    const { S3 } = await import("@aws-sdk/client-s3");
    this.awsCredentials ??= new S3({ region }).config.credentials;
    return this.awsCredentials().catch(() => {
      throw new SeracError(
        "unavailable",
        `no AWS credentials were found for ${this.peer.label}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE`,
      );
    });
  }
}
