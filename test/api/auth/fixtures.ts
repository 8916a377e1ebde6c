import { createHash, createHmac } from "node:crypto";
import type { S3 } from "@aws-sdk/client-s3";
import type { Credentials } from "../../../src/access/credentials.js";
import { connect } from "../../../src/client/index.js";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { testKey } from "../../support/keys.js";
import { testClient } from "../../support/servers.js";
import { serverWithBucket, testS3Client } from "../s3/fixtures.js";
import { send } from "../wire.js";

export interface Wire {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: Buffer;
}

/** A server with the bucket `docs` and an admin's key, and that key's clients. */
export async function keyedServer(options: Partial<EngineOptions> = {}) {
  const { url, engine, notices } = await serverWithBucket(options);
  const key = await testKey(engine, { name: "root" });
  const { credentials, apiKey } = key;
  const deliver = async ({ path, ...request }: Wire) => {
    const answer = await send(url, path, request);
    return { ...answer, code: answer.headers["x-amzn-errortype"] ?? /<Code>(\w+)</.exec(answer.text)?.[1] };
  };
  const clients = { s3: testS3Client(url, { credentials }), vectors: testClient(url, { credentials }) };
  return { url, engine, notices, key, deliver, serac: connect(url, { apiKey, retries: 0 }), ...clients };
}

export const sha256 = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");

/** Signed by the SDK's own signer, for the client's service. The path has no query. */
export async function signedBy(
  { config }: { config: Pick<S3["config"], "signer"> },
  url: string,
  wire: Wire,
): Promise<Wire> {
  const { host, hostname } = new URL(url);
  const signer = await config.signer();
  const { headers } = await signer.sign({ ...wire, protocol: "http:", hostname, headers: { host, ...wire.headers } });
  return { ...wire, headers };
}

function signatureOf({ secretAccessKey }: Credentials, scope: string, ...lines: string[]) {
  const hmac = (key: string | Buffer, text: string) => createHmac("sha256", key).update(text).digest();
  return hmac(scope.split("/").reduce<string | Buffer>(hmac, `AWS4${secretAccessKey}`), lines.join("\n")).toString(
    "hex",
  );
}

/** As boto3 signs JSON: the body's hash is in the signature, and in no header. */
export function signedWithoutHash(credentials: Credentials, url: string, path: string, json: object): Wire {
  const [body, { host }] = [Buffer.from(JSON.stringify(json)), new URL(url)];
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const scope = `${time.slice(0, 8)}/us-east-1/s3vectors/aws4_request`;
  const request = `POST\n${path}\n\nhost:${host}\nx-amz-date:${time}\n\nhost;x-amz-date\n${sha256(body)}`;
  const signature = signatureOf(credentials, scope, "AWS4-HMAC-SHA256", time, scope, sha256(request));
  const authorization = `AWS4-HMAC-SHA256 Credential=${credentials.accessKeyId}/${scope}, SignedHeaders=host;x-amz-date, Signature=${signature}`;
  return { method: "POST", path, headers: { host, "x-amz-date": time, authorization }, body };
}

/** A PUT in signed chunks. Its body is the frames, joined. */
export async function signedChunks(s3: S3, url: string, path: string, chunks: string[], hasTrailer = false) {
  const whole = chunks.join("");
  const { headers } = await signedBy(s3, url, {
    method: "PUT",
    path,
    headers: {
      "content-encoding": "aws-chunked",
      "x-amz-content-sha256": `STREAMING-AWS4-HMAC-SHA256-PAYLOAD${hasTrailer ? "-TRAILER" : ""}`,
      "x-amz-decoded-content-length": String(whole.length),
      ...(hasTrailer && { "x-amz-trailer": "x-amz-checksum-sha256" }),
    },
  });
  const credentials = await s3.config.credentials();
  const [, scope, seed] = /Credential=\w+\/([^,]+),.*Signature=(\w+)/.exec(headers.authorization)!;
  let previous = seed;
  const next = (kind: string, ...hashes: string[]) =>
    (previous = signatureOf(
      credentials,
      scope,
      `AWS4-HMAC-SHA256-${kind}`,
      headers["x-amz-date"],
      scope,
      previous,
      ...hashes,
    ));
  const frames = [...chunks, ""].map((chunk) => {
    const head = `${chunk.length.toString(16)};chunk-signature=${next("PAYLOAD", sha256(""), sha256(chunk))}\r\n`;
    return chunk === "" ? head : `${head}${chunk}\r\n`;
  });
  const trailer = `x-amz-checksum-sha256:${createHash("sha256").update(whole).digest("base64")}`;
  if (hasTrailer)
    frames.push(`${trailer}\r\n`, `x-amz-trailer-signature:${next("TRAILER", sha256(`${trailer}\n`))}\r\n`);
  frames.push("\r\n");
  return {
    frames,
    wireOf: (parts: string[]): Wire => ({ method: "PUT", path, headers, body: Buffer.from(parts.join(""), "latin1") }),
  };
}
