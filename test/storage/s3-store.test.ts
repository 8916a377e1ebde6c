import { describe, expect, it, onTestFinished, vi } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { systemClock } from "../../src/base/clock.js";
import { seededRandom } from "../../src/base/random.js";
import { S3Store, type S3StoreOptions } from "../../src/storage/s3-store.js";
import { type Answer, type MockS3, fail, ok, reset, silence, startMockS3 } from "./support/mock-s3.js";
import { keysUnder, text, textAt } from "./support/samples.js";

const CREATE = { ifAbsent: true } as const;
const slowDown = fail(503, "SlowDown");

/** Its pauses are recorded rather than slept. */
async function storeOn(
  answers: Answer[],
  options: Partial<S3StoreOptions> = {},
): Promise<MockS3 & { store: S3Store; pausesMs: number[] }> {
  const server = await startMockS3(...answers);
  const pausesMs: number[] = [];
  const clock = { ...systemClock, sleep: async (ms: number) => void pausesMs.push(ms) };
  const runtime = { clock, random: seededRandom(1) };
  const store = new S3Store({ bucket: "bucket", prefix: "p", endpoint: server.endpoint, runtime, ...options });
  onTestFinished(() => store.close());
  return { ...server, store, pausesMs };
}

describe("a conditional write to S3", () => {
  it.each([
    ["503 SlowDown", slowDown],
    ["429", fail(429, "TooManyRequests")],
    ["409 ConditionalRequestConflict", fail(409, "ConditionalRequestConflict")],
  ])("backs off after %s and is sent again with its condition", async (_, answer) => {
    const { store, requests, pausesMs } = await storeOn([answer, answer, ok()]);
    expect(await store.putIf("k", text("x"), CREATE)).toEqual({ outcome: "written", etag: '"tag"' });
    expect(requests.map(({ headers }) => headers["if-none-match"])).toEqual(["*", "*", "*"]);
    expect(new Set(pausesMs).size).toBe(2);
  });

  it("gives up on endless throttling, as a write that was not applied", async () => {
    const { store, requests } = await storeOn([slowDown]);
    await expect(store.putIf("k", text("x"), CREATE)).rejects.toMatchObject({ code: "unavailable" });
    expect(requests).toHaveLength(9);
  });

  it.each([
    ["a lost reply", reset],
    ["500", fail(500, "InternalError")],
    ["a proxy's 503", fail(503)],
    ["MinIO's partial write", fail(503, "SlowDownWrite")],
    ["504", fail(504)],
  ])("is unknown after %s, and is not sent again", async (_, answer) => {
    const { store, requests } = await storeOn([answer, fail(412, "PreconditionFailed")]);
    expect((await store.putIf("k", text("x"), { ifMatch: '"old"' })).outcome).toBe("unknown");
    expect(requests).toHaveLength(1);
  });

  it("is unknown when no answer comes", async () => {
    const { store, pausesMs } = await storeOn([silence], { timeoutMs: 100 });
    expect((await store.putIf("k", text("x"), CREATE)).outcome).toBe("unknown");
    expect(pausesMs).toEqual([]);
  });

  it("throws when no connection could be made, since nothing was sent", async () => {
    const { store, close } = await storeOn([ok()]);
    await close();
    await expect(store.putIf("k", text("x"), CREATE)).rejects.toThrow(/check the endpoint.*ECONNREFUSED/);
  });

  it("is refused by a failed condition or a missing object, but not by a missing bucket", async () => {
    const { store } = await storeOn([
      fail(412, "PreconditionFailed"),
      fail(404, "NoSuchKey"),
      fail(404, "NoSuchBucket"),
    ]);
    expect((await store.putIf("k", text("x"), { ifMatch: '"old"' })).outcome).toBe("refused");
    expect((await store.putIf("k", text("x"), { ifMatch: '"old"' })).outcome).toBe("refused");
    await expect(store.putIf("k", text("x"), { ifMatch: '"old"' })).rejects.toThrow("the bucket does not exist");
  });
});

describe("a read from S3", () => {
  const stall: Answer = (response) => response.writeHead(200, { "content-length": 100 }).write("part");
  const cut: Answer = (response) =>
    response.writeHead(200, { "content-length": 100 }).write("part", () => response.destroy());

  it("is repeated after throttling, a server error, a reset and a body cut short", async () => {
    const { store } = await storeOn([slowDown, fail(500, "InternalError"), reset, cut, ok("whole")]);
    expect(await textAt(store, "k")).toBe("whole");
  });

  it("times out on a body that stalls", async () => {
    const { store } = await storeOn([stall], { timeoutMs: 100 });
    await expect(store.get("k")).rejects.toThrow("nothing arrived for 100 ms");
  });

  it.each([
    [fail(403, "AccessDenied"), "access is denied"],
    [fail(404, "NoSuchBucket"), "the bucket does not exist"],
    [fail(404), "check the endpoint"],
    [fail(301, "PermanentRedirect"), "another region"],
  ])("takes no other failure for a missing object (%#)", async (answer, advice) => {
    const { store, requests } = await storeOn([answer]);
    await expect(store.get("k")).rejects.toThrow(new RegExp(`s3://bucket/p/k: .*${advice}`));
    expect(requests).toHaveLength(1);
  });

  it("gets its range even from a server that ignores ranges", async () => {
    const { store } = await storeOn([ok("0123456789")]);
    expect((await store.get("k", { offset: 3, length: 2 }))?.bytes).toEqual(text("34"));
  });

  it("goes straight to its target, which a second attempt fills from the start", async () => {
    const part: Answer = (response) => response.writeHead(206, { "content-range": "bytes 3-8/10" }).end("345678");
    const { store } = await storeOn([cut, part]);
    const memory = new Uint8Array(new SharedArrayBuffer(8)).fill(0x2d);
    const { bytes } = (await store.get("k", { offset: 3, length: 6 }, memory.subarray(1, 7)))!;
    expect([Buffer.from(memory).toString(), bytes.length]).toEqual(["-345678-", 6]);
    expect(bytes.buffer).toBe(memory.buffer);
  });

  it("fills its target even from a server that ignores ranges, however the body is cut", async () => {
    const inChunks: Answer = (response) => {
      for (const chunk of ["01", "234", "567", "89"]) response.write(chunk);
      response.end();
    };
    const { store } = await storeOn([inChunks]);
    expect((await store.get("k", { offset: 3, length: 4 }, new Uint8Array(4)))?.bytes).toEqual(text("3456"));
    expect((await store.get("k", { offset: 8, length: 4 }, new Uint8Array(4)))?.bytes).toEqual(text("89"));
  });

  it("lists past a page that is empty but not the last", async () => {
    const page = (inner: string): Answer => ok(`<ListBucketResult>${inner}</ListBucketResult>`);
    const { store, requests } = await storeOn([
      page("<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"),
      page("<Contents><Key>p/a/</Key></Contents><Contents><Key>p/a/b</Key><Size>1</Size></Contents>"),
    ]);
    expect(await keysUnder(store)).toEqual(["a/b"]);
    expect(requests[1]?.url.searchParams.get("continuation-token")).toBe("next");
  });

  it("follows the endpoint and region of the environment, in path style", async () => {
    const { store, endpoint, requests } = await storeOn([ok("x")], { endpoint: undefined });
    onTestFinished(() => void vi.unstubAllEnvs());
    // A name, because the SDK uses path style for any IP address.
    vi.stubEnv("AWS_ENDPOINT_URL_S3", endpoint.replace("127.0.0.1", "localhost"));
    vi.stubEnv("AWS_REGION", "eu-north-1");
    await store.get("k");
    expect(requests[0]?.url.pathname).toBe("/bucket/p/k");
    expect(requests[0]?.headers.authorization).toContain("/eu-north-1/s3/");
  });
});

describe("a multipart upload to S3", () => {
  const begun = ok("<InitiateMultipartUploadResult><UploadId>u1</UploadId></InitiateMultipartUploadResult>");
  const completed = ok("<CompleteMultipartUploadResult><ETag>e</ETag></CompleteMultipartUploadResult>");

  it("takes from its stream no faster than parts are answered", async () => {
    let produced = 0;
    let answered = 0;
    let mostAhead = 0;
    const partBytes = 8 * MIB + 4096;
    async function* stream(): AsyncGenerator<Uint8Array> {
      for (const chunk = new Uint8Array(partBytes); produced < 8; yield chunk) {
        mostAhead = Math.max(mostAhead, ++produced - answered);
      }
    }
    const { store, requests } = await storeOn([
      begun,
      (response, request) => {
        if (request.method === "PUT") answered++;
        (request.method === "PUT" ? ok() : completed)(response, request);
      },
    ]);
    await store.put("k", stream());
    expect(requests.filter(({ method }) => method === "PUT").map(({ bodyBytes }) => bodyBytes)).toEqual(
      Array(8).fill(partBytes),
    );
    expect(mostAhead).toBeLessThanOrEqual(4);
  });

  it("is aborted when a part fails, after the other parts have ended", async () => {
    const { store, requests } = await storeOn([begun, fail(403, "AccessDenied"), ok()]);
    await expect(store.put("k", new Uint8Array(9 * MIB))).rejects.toThrow("access is denied");
    expect(requests.map(({ method }) => method)).toEqual(["POST", "PUT", "PUT", "DELETE"]);
    expect(requests.at(-1)?.url.searchParams.get("uploadId")).toBe("u1");
  });

  it("takes an error inside a 200 for the failure that it is", async () => {
    const lateError = ok("<Error><Code>InternalError</Code></Error>");
    const { store, requests } = await storeOn([begun, ok(), ok(), lateError, completed]);
    await store.put("k", new Uint8Array(9 * MIB));
    expect(requests.map(({ method }) => method)).toEqual(["POST", "PUT", "PUT", "POST", "POST"]);
  });
});
