import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { MAX_BODY_BYTES } from "../../src/api/json-body.js";
import { startServer } from "../../src/api/server.js";
import { testEngine } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { send, signedFor } from "./wire.js";

const NEW_INDEX = JSON.stringify({ bucket: "shop", index: "items", dimension: 2 });

describe("listening", () => {
  test("the server is on 127.0.0.1 by default, and answers /healthz", async () => {
    const { url } = await testServer();
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(await send(url, "/healthz")).toMatchObject({ status: 200, text: '{"status":"ok"}' });
  });

  test.each(["0.0.0.0", "::", "", "127.0.0.1.invalid"])("it refuses to listen on %j", async (host) => {
    await expect(startServer(await testEngine(), { host, port: 0 })).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining("this machine only"),
    });
  });

  test("a port that is taken or out of range is named in the error", async () => {
    const { engine, url } = await testServer();
    const port = Number(new URL(url).port);
    await expect(startServer(engine, { port })).rejects.toThrow(`cannot listen on port ${port}`);
    await expect(startServer(engine, { port: 70_000 })).rejects.toThrow("not 70000");
  });

  test("close answers the request under way, hangs up on idle connections and leaves the engine open", async () => {
    const { engine, server, url } = await testServer();
    const idle = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
    const hungUp = new Promise((resolve) => idle.once("close", resolve));
    await once(idle, "connect");
    const slow = request(`${url}/v1/indexes`, { method: "POST", headers: { expect: "100-continue" } });
    await once(slow, "continue");

    const closed = server.close();
    const [response] = await once(slow.end(NEW_INDEX), "response");
    expect(response.statusCode).toBe(201);
    expect(JSON.parse(await text(response))).toMatchObject({ index: "items" });
    await Promise.all([closed, hungUp]);
    expect((await engine.status({ bucket: "shop", index: "items" })).rows).toBe(0);
  });
});

describe("browsers", () => {
  test.each(["localhost:7420", "LOCALHOST", "127.0.0.1:9", "[::1]:7420"])("Host %s is served", async (host) => {
    const { url } = await testServer();
    const headers = { host, origin: `http://${host}` };
    expect((await send(url, "/healthz", { headers })).status).toBe(200);
  });

  test.each([
    ["host", "site.invalid"],
    ["host", "localhost.site.invalid"],
    ["host", "127.0.0.1.site.invalid:7420"],
    ["host", "localhost@site.invalid"],
    ["origin", "http://site.invalid"],
    ["origin", "http://127.0.0.1:1"],
    ["origin", "null"],
  ])("%s %s is refused by every protocol, and changes nothing", async (name, value) => {
    const { url, client } = await testServer();
    const headers = { [name]: value };
    const own = await send(url, "/v1/indexes", { headers, body: NEW_INDEX });
    expect([own.status, own.json().error.code]).toEqual([403, "forbidden"]);
    expect(own.json().error.message).toContain(value);
    const aws = await send(url, "/CreateVectorBucket", { headers, body: '{"vectorBucketName":"shop"}' });
    expect([aws.status, aws.headers["x-amzn-errortype"]]).toEqual([403, "AccessDeniedException"]);
    expect((await send(url, "/healthz", { headers })).status).toBe(403);
    expect((await client.listVectorBuckets({})).vectorBuckets).toEqual([]);
  });
});

describe("bodies", () => {
  test.each([undefined, "application/x-www-form-urlencoded", "text/plain", "application/json; charset=utf-8"])(
    "JSON is read under content type %s",
    async (type) => {
      const { url } = await testServer();
      const headers: Record<string, string> = type ? { "content-type": type } : {};
      expect((await send(url, "/v1/indexes", { headers, body: NEW_INDEX })).status).toBe(201);
    },
  );

  test("an empty body is an empty request", async () => {
    const { url } = await testServer();
    const headers = { "content-type": "application/json" };
    expect((await send(url, "/ListVectorBuckets", { headers, body: "" })).json()).toEqual({ vectorBuckets: [] });
    expect((await send(url, "/ListVectorBuckets", { body: "" })).json()).toEqual({ vectorBuckets: [] });
  });

  test.each([
    ["not valid JSON", '{"bucket":'],
    ["not valid UTF-8", Buffer.from([0x22, 0xff, 0x22])],
  ])("a body that is %s is refused in each protocol's words", async (cause, body) => {
    const { url } = await testServer();
    const message = expect.stringContaining(cause);
    expect((await send(url, "/v1/query", { body })).json()).toEqual({ error: { code: "invalid", message } });
    const aws = await send(url, "/PutVectors", { body });
    expect([aws.status, aws.headers["x-amzn-errortype"], aws.json()]).toEqual([
      400,
      "ValidationException",
      { message },
    ]);
  });

  test("a body at the limit is read, and one byte more is refused, also when sent in chunks", async () => {
    const { url } = await testServer();
    const body = Buffer.alloc(MAX_BODY_BYTES + 1, " ");
    body.write(NEW_INDEX);
    const over = await send(url, "/v1/indexes", { body, headers: { "transfer-encoding": "chunked" } });
    expect([over.status, over.json().error.message]).toEqual([413, expect.stringContaining(`${MAX_BODY_BYTES}`)]);
    expect((await send(url, "/v1/indexes", { body: body.subarray(0, -1) })).status).toBe(201);
  });

  test("a request that is abandoned midway stores nothing and troubles nobody", async () => {
    const { url, server, engine, notices } = await testServer();
    const headers = { expect: "100-continue", "content-length": "1000" };
    const abandoned = request(`${url}/CreateVectorBucket`, { method: "POST", headers }).on("error", () => {});
    await once(abandoned, "continue");
    abandoned.write('{"vectorBucketName":"shop"}', () => abandoned.destroy());
    await server.close();
    expect((await engine.buckets.list({ limit: 1 })).items).toEqual([]);
    expect(notices).toEqual([]);
  });
});

describe("other AWS services", () => {
  test.each([
    ["s3tables", 404, "there is no route"],
    ["sts", 501, '"sts", which is not served'],
  ])("a request signed for %s never reaches an S3 Vectors route", async (service, expected, message) => {
    const { url } = await testServer();
    const { status, json } = await send(url, "/ListVectorBuckets", { headers: signedFor(service), body: "{}" });
    expect([status, json().message]).toEqual([expected, expect.stringContaining(message)]);
  });

  test("a presigned URL is routed by its scope too", async () => {
    const { url } = await testServer();
    const credential = encodeURIComponent("a/20260101/us-east-1/sts/aws4_request");
    expect((await send(url, `/healthz?X-Amz-Credential=${credential}`)).status).toBe(501);
  });
});

describe("errors of last resort", () => {
  test.each([
    ["/nowhere", 404, "not_found", "UnknownOperationException"],
    ["/PutVectors/", 404, "not_found", "UnknownOperationException"],
    ["/tags/%zz", 400, "invalid", "ValidationException"],
  ])("%s gets Serac's error, or AWS's if it is signed", async (path, status, code, awsName) => {
    const { url } = await testServer();
    const own = await send(url, path, { body: "not JSON" });
    expect([own.status, own.json()]).toEqual([status, { error: { code, message: expect.stringContaining(path) } }]);
    const aws = await send(url, path, { body: "not JSON", headers: signedFor("s3vectors") });
    expect([aws.status, aws.headers["x-amzn-errortype"]]).toEqual([status, awsName]);
  });

  test("bytes that are not HTTP get a JSON error", async () => {
    const { url } = await testServer();
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    socket.write("hello\r\n\r\n");
    const [head, body] = (await text(socket)).split("\r\n\r\n");
    expect(head).toMatch(/^HTTP\/1.1 400/);
    expect(JSON.parse(body).error.code).toBe("invalid");
  });

  test("the cause of an unexpected error goes to the operator, not to the caller", async () => {
    const { engine, client, notices } = await testServer();
    vi.spyOn(engine.buckets, "list").mockRejectedValue(new TypeError("a private detail"));
    await expect(client.listVectorBuckets({})).rejects.toMatchObject({
      name: "InternalServerException",
      message: expect.not.stringContaining("private"),
    });
    expect(notices).toEqual([expect.stringMatching(/ListVectorBuckets.*a private detail/)]);
  });
});
