// Holds a signed request, and then the chunks of its body, to a secret.
import { LRUCache } from "lru-cache";
import { isSameSecret } from "../../access/credentials.js";
import { EMPTY_SHA256, hashOfRequest, sha256Hex, signingKeyOf, signLines, SIGV4 } from "../../base/sigv4.js";
import type { SignedRequest } from "./signed-request.js";
import { unproven } from "./unproven.js";

/** Deriving one takes four of a signature's five MACs. Only those of proven requests are kept. */
const signingKeys = new LRUCache<string, Buffer>({ max: 1024 });

/** Returns the checker of the signatures that follow from this one. */
export function checkSignature(signed: SignedRequest, secret: string, payloadHash: string): ChunkSignatures {
  const { scope, time, signature } = signed;
  const name = `${secret}/${scope}`;
  const key = signingKeys.get(name) ?? signingKeyOf(secret, scope);
  const matches = (path: string): boolean =>
    isSameSecret(signature, signLines(key, SIGV4, time, scope, hashOfRequest({ ...signed, path, payloadHash })));
  if (!signed.paths.some(matches)) {
    unproven(
      "mismatch",
      "the signature does not match the request; check the secret, and that no proxy changes the Host header, the path or the body",
    );
  }
  signingKeys.set(name, key);
  return new ChunkSignatures(key, signed);
}

/** Each signature covers the one before it, so no chunk can be moved, repeated or left out. */
export class ChunkSignatures {
  private previous: string;

  constructor(
    private readonly key: Buffer,
    private readonly request: Pick<SignedRequest, "time" | "scope" | "signature">,
  ) {
    this.previous = request.signature;
  }

  checkChunk(signature: string | undefined, sha256: string): void {
    this.check("a chunk", signature, `${SIGV4}-PAYLOAD`, EMPTY_SHA256, sha256);
  }

  checkTrailers(signature: string | undefined, trailers: Iterable<readonly [string, string]>): void {
    const lines = Array.from(trailers, ([name, value]) => `${name}:${value}\n`);
    this.check("the trailer", signature, `${SIGV4}-TRAILER`, sha256Hex(lines.sort().join("")));
  }

  private check(what: string, given = "", algorithm: string, ...hashes: string[]): void {
    const { time, scope } = this.request;
    this.previous = signLines(this.key, algorithm, time, scope, this.previous, ...hashes);
    if (!isSameSecret(given, this.previous)) {
      unproven("mismatch", `the signature of ${what} of the body does not match; nothing was changed`);
    }
  }
}
