// No change to a credential, or to what it signs, is accepted or ends in a 500.
import { Readable } from "node:stream";
import { GetObjectCommand } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import fc from "fast-check";
import { expect, it } from "vitest";
import { readSignedRequest } from "../../../src/api/auth/signed-request.js";
import { Unproven } from "../../../src/api/auth/unproven.js";
import { decodeAwsChunked } from "../../../src/api/s3/aws-chunked.js";
import { S3Error } from "../../../src/api/s3/s3-error.js";
import { systemClock } from "../../../src/base/clock.js";
import { systemRandom } from "../../../src/base/random.js";
import { AT, Bucket, testS3Client } from "../s3/fixtures.js";
import { keyedServer, signedBy, signedChunks, signedWithoutHash, type Wire } from "./fixtures.js";

const RUNS = { seed: 9, numRuns: Number(process.env.SERAC_FUZZ_RUNS ?? 200) };
/** An unknown id is looked up after a pause, which would be most of the time here. */
const runtime = { random: systemRandom, clock: { ...systemClock, sleep: async () => {} } };

/** Spaces and letter case are left out, since HTTP and SigV4 give them no meaning in some places. */
const edit = fc.record({
  at: fc.nat(),
  removed: fc.constantFrom(0, 1, 1, 1, 2, 40),
  added: fc.oneof(
    fc.constantFrom("", "%", "%00", "%ff", "/", "//", "&", "=", ";", ",", "..", "_", "é"),
    fc.stringMatching(/^[!-~]{1,3}$/),
  ),
});
type Edit = typeof edit extends fc.Arbitrary<infer Value> ? Value : never;

function edited(text: string, { at, removed, added }: Edit, meaningOf = (each: string) => each): string {
  const result = text.slice(0, at % text.length) + added + text.slice((at % text.length) + removed);
  const plain = (each: string) => meaningOf(each).replaceAll(" ", "").toLowerCase();
  fc.pre(plain(result) !== plain(text));
  return result;
}

/** Empty pairs, and how a character is escaped, change no request. */
const meaningOfUrl = (url: string) => unescape(url).replace(/&+/g, "&").replace(/\?&/, "?").replace(/[?&]$/, "");

async function serverWithToken() {
  const server = await keyedServer({ runtime });
  await server.s3.putObject({ ...AT, Body: "confidential" });
  const token = await server.serac.createToken({ labels: ["a"], subject: "ann" });
  const expectRefused = async (wire: Wire) => {
    const { status, text } = await server.deliver(wire);
    expect(status, text).toBeGreaterThanOrEqual(400);
    // A signature for another service gets 501.
    if (!text.includes("which is not served here")) expect(status, text).toBeLessThan(500);
    for (const { secretAccessKey } of [token.credentials, server.key.credentials])
      expect(text).not.toContain(secretAccessKey);
  };
  return { ...server, token, expectRefused, tokenS3: testS3Client(server.url, { credentials: token.credentials }) };
}

it("refuses every changed bearer key and token", async () => {
  const { key, token, expectRefused, deliver } = await serverWithToken();
  const wireOf = (apiKey: string) => ({
    method: "GET",
    path: "/v1/whoami",
    headers: { authorization: `Bearer ${apiKey}` },
  });
  for (const { apiKey } of [key, token]) expect((await deliver(wireOf(apiKey))).status).toBe(200);
  const property = fc.asyncProperty(fc.constantFrom(key.apiKey, token.apiKey), edit, (apiKey, change) =>
    expectRefused(wireOf(edited(apiKey, change))),
  );
  await fc.assert(property, RUNS);
});

it("refuses every change to a signed request's path, headers or body", async () => {
  const { url, key, tokenS3, expectRefused, deliver, notices } = await serverWithToken();
  const wires = [
    await signedBy(tokenS3, url, {
      method: "PUT",
      path: "/docs/b.txt",
      headers: { "x-amz-meta-a": "b" },
      body: Buffer.from("text"),
    }),
    signedWithoutHash(key.credentials, url, "/ListVectorBuckets", { prefix: "a" }),
  ];
  for (const wire of wires) expect((await deliver(wire)).status).toBe(200);
  const property = fc.asyncProperty(fc.constantFrom(...wires), fc.nat(), edit, (wire, part, change) => {
    const parts = ["path", "body", "authorization", "authorization", ...Object.keys(wire.headers)];
    const name = parts[part % parts.length];
    if (name === "path")
      return expectRefused({ ...wire, path: `/${edited(wire.path.slice(1), change, meaningOfUrl)}` });
    if (name === "body") return expectRefused({ ...wire, body: Buffer.from(edited(String(wire.body), change)) });
    return expectRefused({ ...wire, headers: { ...wire.headers, [name]: edited(wire.headers[name], change) } });
  });
  await fc.assert(property, { ...RUNS, numRuns: 2 * RUNS.numRuns });
  expect(notices).toEqual([]);
});

it("refuses every changed presigned URL", async () => {
  const { url, tokenS3, expectRefused, deliver } = await serverWithToken();
  const path = (await getSignedUrl(tokenS3, new GetObjectCommand(AT))).slice(url.length + 1);
  const wireOf = (text: string) => ({ method: "GET", path: `/${text}`, headers: {} });
  expect((await deliver(wireOf(path))).text).toBe("confidential");
  await fc.assert(
    fc.asyncProperty(edit, (change) => expectRefused(wireOf(edited(path, change, meaningOfUrl)))),
    RUNS,
  );
});

it("stores from changed chunks the signed bytes or nothing", async () => {
  const { url, s3, deliver } = await serverWithToken();
  const chunks = ["the first chunk of the body, ", "and the second one"];
  const bodies = await Promise.all(
    [false, true].map((hasTrailer) => signedChunks(s3, url, "/docs/c.txt", chunks, hasTrailer)),
  );
  let refused = 0;
  const property = fc.asyncProperty(fc.constantFrom(...bodies), edit, async ({ frames, wireOf }, change) => {
    const { status } = await deliver(wireOf([edited(frames.join(""), change)]));
    expect([200, 400, 403]).toContain(status);
    if (status !== 200) return void refused++;
    // The framing has some play: a size may begin with zeros, and a line end without its CR.
    expect(await (await s3.getObject({ Bucket, Key: "c.txt" })).Body?.transformToString()).toBe(chunks.join(""));
  });
  await fc.assert(property, RUNS);
  expect(refused).toBeGreaterThan(RUNS.numRuns * 0.9);
});

it("decodes any chunks however they arrive, and fails on other bytes only as S3 does", async () => {
  const decode = async (bytes: Buffer, step: number) => {
    const pieces = Array.from({ length: Math.ceil(bytes.length / step) }, (_, i) =>
      bytes.subarray(i * step, (i + 1) * step),
    );
    return Buffer.concat(await Readable.from(decodeAwsChunked(Readable.from(pieces), new Map())).toArray());
  };
  const chunks = fc.array(fc.uint8Array({ minLength: 1, maxLength: 40 }), { maxLength: 5 });
  const property = fc.asyncProperty(chunks, fc.integer({ min: 1, max: 50 }), edit, async (given, step, change) => {
    const frames = given.map((chunk) => `${chunk.length.toString(16)}\r\n${Buffer.from(chunk).toString("latin1")}\r\n`);
    const body = `${frames.join("")}0\r\n\r\n`;
    expect(await decode(Buffer.from(body, "latin1"), step)).toEqual(Buffer.concat(given));
    await decode(Buffer.from(edited(body, change), "latin1"), step).catch((error: unknown) =>
      expect(error).toBeInstanceOf(S3Error),
    );
  });
  await fc.assert(property, RUNS);
});

it("reads any headers and query as a signature or refuses them, and never throws anything else", () => {
  const word = fc.oneof(
    fc.string(),
    fc.constantFrom(
      "AWS4-HMAC-SHA256",
      "20270101T000000Z",
      "99999999T999999Z",
      "host",
      "900",
      "+275760-09-13",
      "__proto__;host",
      "a/20270101/r/s3/aws4_request",
    ),
  );
  const parameter = fc.constantFrom("Algorithm", "Credential", "Date", "Expires", "SignedHeaders", "Signature");
  const query = fc.dictionary(parameter, word, { minKeys: 4 }).map((pairs) =>
    Object.entries(pairs)
      .map(([name, value]) => `X-Amz-${name}=${value}`)
      .join("&"),
  );
  const authorization = fc
    .tuple(word, word, word)
    .map(([a, b, c]) => [`AWS4-HMAC-SHA256 Credential=${a}, SignedHeaders=${b}, Signature=${c}`]);
  const lines = fc.array(word, { minLength: 1, maxLength: 2 });
  const headers = fc.record({ authorization, host: lines, date: lines, "x-amz-date": lines }, { requiredKeys: [] });
  const property = fc.property(word, query, headers, (path, search, sent) => {
    try {
      readSignedRequest({ method: "GET", url: `/${path}?${search}`, headers: sent }, Date.UTC(2027, 0, 1));
    } catch (error) {
      expect(error).toBeInstanceOf(Unproven);
    }
  });
  fc.assert(property, { ...RUNS, numRuns: 10 * RUNS.numRuns });
});
