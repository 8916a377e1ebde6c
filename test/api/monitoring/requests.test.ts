import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { SteppedClock } from "../../engine/stepped-clock.js";
import { DOCS, nodeWithIndex } from "../../engine/test-node.js";
import { gate, WatchedStore } from "../../engine/watched-store.js";
import { send, signedFor } from "../wire.js";
import { eventually, monitored } from "./fixtures.js";

const UUID = /^[0-9a-f-]{36}$/;
const CALLS = [
  ["v1", "/v1/indexes/shop/docs", {}, "x-request-id"],
  ["s3", "/files/a.txt", { headers: signedFor("s3") }, "x-amz-request-id"],
  [
    "s3vectors",
    "/GetVectorBucket",
    { headers: signedFor("s3vectors"), body: '{"vectorBucketName":"shop"}' },
    "x-amzn-requestid",
  ],
  ["s3tables", "/buckets", { headers: signedFor("s3tables") }, "x-amzn-requestid"],
  ["iceberg", "/iceberg/v1/lake/namespaces/a", {}, "x-request-id"],
] as const;

async function served() {
  const store = new WatchedStore();
  const engine = await nodeWithIndex({}, { store });
  return { store, engine, ...(await monitored(engine)) };
}

describe("a request's id", () => {
  it.each(CALLS)("is one in %s's headers, internal error, log and audit log", async (protocol, path, call, header) => {
    const { url, store, lines, records, notices } = await served();
    store.before = () => Promise.reject(new TypeError("a bug"));
    const { status, headers, text } = await send(url, `${path}?`, call);
    const requestId = String(headers["x-request-id"]);
    expect([status, requestId, headers[header]]).toEqual([500, expect.stringMatching(UUID), requestId]);
    expect(text).toContain(`under request id ${requestId}`);
    expect(notices).toEqual([[expect.stringMatching(/TypeError: a bug\n {4}at /), requestId]]);
    await eventually(() => expect(records()).toMatchObject([{ requestId, protocol, status, outcome: "failed" }]));
    expect(lines()).toMatchObject([{ level: "warn", event: "request", requestId, protocol }]);
  });

  it.each(CALLS)(
    "is the caller's own in %s if that is well formed, also in a refusal",
    async (_, path, call, header) => {
      const { url } = await served();
      const idFor = async (id: string, more = {}) => {
        const headers = { ...("headers" in call && call.headers), "x-request-id": id, ...more };
        return (await send(url, path, { ...call, headers })).headers[header];
      };
      expect(await idFor("Root=1-67891233-abc")).toBe("Root=1-67891233-abc");
      expect(await idFor("mine", { origin: "http://site.invalid" })).toBe("mine");
      for (const id of ["", "a b", "<a>", "é", "a".repeat(129)]) expect(await idFor(id)).toMatch(UUID);
    },
  );

  it("is given to what is not HTTP, and to a path that cannot be decoded", async () => {
    const { url, records } = await served();
    const answer = await text(connect(Number(new URL(url).port), "127.0.0.1").end("nonsense\r\n\r\n"));
    const { headers } = await send(url, "/v1/indexes/%zz/a");
    await eventually(() =>
      expect(records()).toMatchObject([
        { requestId: /x-request-id: (\S+)/.exec(answer)![1], status: 400, refusal: "malformed" },
        { requestId: headers["x-request-id"], status: 400 },
      ]),
    );
  });
});

it("logs only what is unusual by default, and audits all but the probes", async () => {
  const { url, lines, records } = await monitored(await nodeWithIndex(), "info");
  for (const path of ["/healthz", "/readyz", "/metrics", "/v1/indexes/shop/docs", "/v1/indexes/shop/none"])
    await send(url, path, { headers: { "x-forwarded-for": "203.0.113.9, ::1" } });
  await send(url, "/v1/indexes", { headers: { origin: "http://site.invalid" } });
  const who = { version: 1, time: expect.stringMatching(/Z$/), address: "127.0.0.1" };
  await eventually(() =>
    expect(records()).toMatchObject([
      { ...who, ...DOCS, operation: "status", right: "read", outcome: "ok", forwardedFor: "203.0.113.9, ::1" },
      { ...who, index: "none", outcome: "failed", code: "not_found" },
      { ...who, outcome: "refused", status: 403 },
    ]),
  );
  // A busy machine may make a request slow, and so unusual.
  expect(lines().filter(({ durationMs, status }) => status === 403 || Number(durationMs) < 1000)).toMatchObject([
    { status: 403 },
  ]);
});

it("audits what a client asked for before it hung up, pipelined requests too", async () => {
  const { url, store, records, scrape } = await served();
  const [asked, reply] = [gate(), gate()];
  store.before = () => (asked.open(), reply.opened);
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  const head = "HTTP/1.1\r\nhost: localhost\r\n\r\n";
  socket.write(`GET /v1/indexes/shop/none ${head}DELETE /v1/indexes/shop/docs ${head}`);
  await asked.opened;
  await eventually(async () => expect((await scrape()).serac_requests_in_flight).toBe(3));
  await once(socket.destroy(), "close");
  await scrape();
  reply.open();
  await eventually(() =>
    expect(
      records()
        .map(({ operation, index }) => `${operation} ${index}`)
        .sort(),
    ).toEqual(["deleteIndex docs", "status none"]),
  );
  expect((await scrape()).serac_requests_in_flight).toBe(1);
});

it("answers a query past its time in a way that no client retries, and counts it", async () => {
  const [store, clock] = [new WatchedStore(), new SteppedClock()];
  const { url, scrape } = await monitored(await nodeWithIndex({}, { store, clock, queryTimeoutMs: 1000 }));
  const [reached, held] = [gate(), gate()];
  store.before = (_, key) => (key.startsWith("vectors/") ? (reached.open(), held.opened) : undefined);
  const reply = send(url, "/v1/query", { body: JSON.stringify({ ...DOCS, where: "true" }) });
  await reached.opened.then(() => clock.advance(1000));
  const { status, headers, text } = await reply.finally(held.open);
  expect([status, headers["retry-after"], text]).toEqual([400, undefined, expect.stringContaining("time limit")]);
  await eventually(async () => expect(await scrape()).toMatchObject({ 'serac_refusals_total{cause="query_time"}': 1 }));
});
