import { once } from "node:events";
import { type ClientRequest, type IncomingMessage, request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { MIB } from "../../../src/base/bytes.js";
import { corrupt, SeracError } from "../../../src/base/errors.js";
import { systemRuntime } from "../../../src/base/runtime.js";
import { ManualClock } from "../../models/manual-clock.js";
import { signedFor } from "../wire.js";
import { AT, Bucket, expectRefusal, serverWithBucket } from "./fixtures.js";

function open(url: string, method: string, path: string, headers: Record<string, string> = {}) {
  return request(url, { method, path, headers: { ...signedFor("s3"), ...headers } }).on("error", () => {});
}

async function responseTo(sent: ClientRequest): Promise<IncomingMessage> {
  return (await once(sent, "response"))[0];
}

describe("uploads", () => {
  const EXPECTING = { expect: "100-continue", "content-length": "5" };

  test("a client that waits for 100 Continue gets it only if the body is wanted", async () => {
    const { url, textOf } = await serverWithBucket();
    const onContinue = vi.fn();
    const refused = await responseTo(open(url, "PUT", "/none/a.txt", EXPECTING).on("continue", onContinue));
    expect([await text(refused), refused.headers.connection]).toEqual([expect.stringMatching("NoSuchBucket"), "close"]);
    expect(onContinue).not.toHaveBeenCalled();

    const wanted = open(url, "PUT", "/docs/a.txt", EXPECTING);
    await once(wanted, "continue");
    expect((await responseTo(wanted.end("hello"))).statusCode).toBe(200);
    expect(await textOf()).toBe("hello");
  });

  test("a client that sends all before it reads gets the refusal, and keeps its connection", async () => {
    const { url } = await serverWithBucket();
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    const headers = `host: localhost\r\nauthorization: ${signedFor("s3").authorization}\r\n`;
    socket.write(`PUT /none/a HTTP/1.1\r\n${headers}content-length: ${16 * MIB}\r\n\r\n`);
    await new Promise((resolve) => socket.write(Buffer.alloc(16 * MIB), resolve));
    socket.write(`PUT /docs/a HTTP/1.1\r\n${headers}connection: close\r\n\r\n`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 404.*NoSuchBucket.*HTTP\/1.1 411.*MissingContentLength/s);
  });

  test("the SDK sees an early refusal of a large body, and goes on", async () => {
    const { s3 } = await serverWithBucket();
    const Body = Buffer.alloc(4 * MIB);
    await expectRefusal(s3.putObject({ Bucket: "none", Key: "a", Body }), "NoSuchBucket", 404);
    await s3.putObject({ ...AT, Body });
    expect((await s3.headObject(AT)).ContentLength).toBe(Body.length);
  });

  test("an upload that is abandoned midway replaces nothing, and troubles nobody", async () => {
    const { s3, url, engine, textOf, notices } = await serverWithBucket();
    await s3.putObject({ ...AT, Body: "old" });
    const put = vi.spyOn(engine.objects, "put");
    const abandoned = open(url, "PUT", "/docs/a.txt", EXPECTING);
    await once(abandoned, "continue");
    abandoned.write("hel", () => abandoned.destroy());
    await expect(put.mock.results[0].value).rejects.toMatchObject({ code: "IncompleteBody" });
    expect([await textOf(), notices]).toEqual(["old", []]);
  });
});

describe("downloads", () => {
  test("a failure before the first byte is an error, and one after it cuts the connection", async () => {
    const { s3, engine, notices } = await serverWithBucket();
    await s3.putObject({ ...AT, Body: "hello" });
    const failingAfter = (...pieces: string[]) =>
      vi.spyOn(engine.objects, "readBody").mockImplementation(async function* () {
        yield* pieces.map((piece) => Buffer.from(piece));
        throw corrupt("some/body", "is damaged");
      });
    failingAfter();
    await expectRefusal(s3.getObject(AT), "InternalError", 500, "some/body");
    failingAfter("hello");
    await expect(s3.getObject(AT).then(({ Body }) => Body?.transformToString())).rejects.toThrow();
    expect(notices).toEqual([expect.stringContaining("is damaged"), expect.stringContaining("is damaged")]);
  });

  test("the store is read only as fast as the client reads, and no more once it has left", async () => {
    const { s3, url, engine, notices } = await serverWithBucket();
    await s3.putObject({ ...AT, Body: "hello" });
    const found = await engine.objects.head({ bucket: Bucket, key: AT.Key });
    const totalMib = 1000;
    vi.spyOn(engine.objects, "head").mockResolvedValue({
      ...found,
      version: { ...found.version, size: totalMib * MIB },
    });
    const readMib = new Promise<number>((resolve) => {
      vi.spyOn(engine.objects, "readBody").mockImplementation(async function* () {
        let count = 0;
        try {
          for (const piece = Buffer.alloc(MIB); count < totalMib; count++) yield piece;
        } finally {
          resolve(count);
        }
      });
    });
    (await responseTo(open(url, "GET", "/docs/a.txt").end())).destroy();
    expect(await readMib).toBeLessThan(totalMib / 10);
    expect(notices).toEqual([]);
  });
});

test("a long copy keeps its client waiting, and still ends in its result or its error", async () => {
  const clock = new ManualClock();
  const { s3, engine } = await serverWithBucket({ runtime: { ...systemRuntime, clock } });
  const { ETag } = await s3.putObject({ ...AT, Body: "hello" });
  const copy = engine.objects.copy.bind(engine.objects);
  vi.spyOn(engine.objects, "copy").mockImplementation((given) => {
    for (let beats = 0; beats < 2; beats++) clock.expireTimeouts();
    return given.key === "fails" ? Promise.reject(new SeracError("unavailable", "the store is busy")) : copy(given);
  });
  const copyTo = (Key: string) => s3.copyObject({ Bucket, Key, CopySource: "docs/a.txt" });
  expect((await copyTo("works")).CopyObjectResult?.ETag).toBe(ETag);
  await expect(copyTo("fails")).rejects.toMatchObject({ name: "SlowDown", message: "the store is busy" });
});
