import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { connect, type ConnectOptions, type Serac } from "../../src/client/index.js";
import { pauseAfter } from "../../src/client/retries.js";
import { all } from "./seracs.js";

type Step = (response: ServerResponse) => unknown;

const NAME = { bucket: "shop", index: "notes" };
const QUESTION = { ...NAME, text: "why" };
const EVENTS = { "content-type": "text/event-stream" };

const reply =
  (status: number, body: unknown = "", headers = {}): Step =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
const refusal = (status: number, code: string, headers = {}) =>
  reply(status, { error: { code, message: `it is ${code}` } }, headers);
const success = reply(200, { count: 1, upserted: 1, appended: 1, updated: 1, version: "1" });
const hangUp: Step = (response) => response.destroy();
const breakAfter =
  (start: string, headers = {}): Step =>
  (response) =>
    response.writeHead(200, headers).write(start, () => response.destroy());

/** Answers each request by the next step, and the rest by the last. */
async function scripted(...steps: Step[]) {
  const requests: (Pick<IncomingMessage, "url" | "headers"> & { body: string; closed: Promise<unknown> })[] = [];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const count = requests.push({ url, headers, closed: once(response, "close"), body: await text(request) });
    steps[Math.min(count, steps.length) - 1](response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  onTestFinished(close);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, requests, close, serac: connect(url) };
}

/** The client's pauses take no time. They are the only timers with a fraction of a millisecond. */
function skipPauses() {
  const pausesMs: number[] = [];
  const { setTimeout } = globalThis;
  vi.spyOn(Math, "random").mockReturnValue(1 / 3);
  vi.spyOn(globalThis, "setTimeout").mockImplementation((action, ms = 0, ...args) =>
    setTimeout(action, Number.isInteger(ms) ? ms : (pausesMs.push(Math.round(ms)), 0), ...args),
  );
  onTestFinished(() => void vi.restoreAllMocks());
  return pausesMs;
}

const read = (serac: Serac) => serac.count(NAME);
const upsert = (serac: Serac) => serac.upsert({ ...NAME, rows: [] });
const append = (serac: Serac) => serac.appendRows({ bucket: "lake", table: "a.b", rows: [] });

describe("retries", () => {
  it.each([
    ["unavailable", refusal(503, "unavailable")],
    ["429", reply(429)],
    ["a proxy's 503 with Retry-After", reply(503, "", { "retry-after": "0" })],
  ])("any operation after %s", async (_, fault) => {
    skipPauses();
    const { serac, requests } = await scripted(fault, fault, success);
    expect(await append(serac)).toMatchObject({ appended: 1 });
    expect(requests.map(({ body }) => body)).toEqual(Array(3).fill(requests[0].body));
    expect(JSON.parse(requests[0].body)).toEqual({ rows: [], idempotencyKey: expect.stringMatching(/^[\d-]{7,}$/) });
  });

  it.each([
    ["a lost connection", hangUp],
    ["half a reply", breakAfter('{"appended"')],
    ["502", reply(502, "<h1>Bad Gateway</h1>")],
    ["a proxy's bare 503", reply(503)],
    ["504", reply(504)],
    ["unknown_outcome", refusal(500, "unknown_outcome")],
  ])("only what is safe to repeat after %s", async (_, fault) => {
    skipPauses();
    const update = (target: object) => (serac: Serac) => serac.update({ ...NAME, ...target, set: { x: 1 } });
    for (const call of [read, upsert, update({ keys: ["a"] })]) {
      await expect(call((await scripted(fault, success)).serac)).resolves.toBeDefined();
    }
    for (const call of [append, update({ keys: ["a"], where: "x = 0" }), (serac: Serac) => serac.createIndex(NAME)]) {
      const { serac, requests } = await scripted(fault, success);
      await expect(call(serac)).rejects.toMatchObject({ name: "SeracError", code: "unknown_outcome" });
      expect(requests).toHaveLength(1);
    }
  });

  it("any operation while nothing listens, with growing pauses", async () => {
    const pausesMs = skipPauses();
    const { url, serac, close } = await scripted(success);
    await close();
    const message = expect.stringContaining(`cannot reach ${url} (ECONNREFUSED)`);
    await expect(append(serac)).rejects.toMatchObject({ code: "unavailable", message });
    expect(pausesMs).toEqual([167, 333, 667]);
  });

  it.each([
    [400, "invalid", "invalid"],
    [403, "forbidden", "forbidden"],
    [409, "conflict", "conflict"],
    [500, "corrupt", "corrupt"],
    [500, "internal", "unknown_outcome"],
  ])("nothing after %i %s", async (httpStatus, told, code) => {
    const { serac, requests } = await scripted(refusal(httpStatus, told));
    await expect(upsert(serac)).rejects.toMatchObject({ code, httpStatus, message: `it is ${told}` });
    expect(requests).toHaveLength(1);
  });

  it("and never says that nothing changed once a write was in doubt, nor that a read may have written", async () => {
    skipPauses();
    const doubtful = await scripted(hangUp, refusal(503, "unavailable"));
    await expect(upsert(doubtful.serac)).rejects.toMatchObject({ code: "unknown_outcome" });
    await expect(upsert(doubtful.serac)).rejects.toMatchObject({ code: "unavailable" });
    await expect(upsert((await scripted(hangUp, reply(401))).serac)).rejects.toMatchObject({ code: "unknown_outcome" });
    await expect(upsert((await scripted(hangUp, refusal(400, "invalid"))).serac)).rejects.toThrow(/^it is invalid$/);
    await expect(read((await scripted(hangUp)).serac)).rejects.toMatchObject({ code: "unavailable" });
  });

  it("as late as Retry-After asks, unless that is over a minute or past the timeout", async () => {
    const pausesMs = skipPauses();
    const busy = (after: string) => scripted(refusal(503, "unavailable", { "retry-after": after }), success);
    await read((await busy("7")).serac);
    expect(pausesMs).toEqual([7042]);
    await expect(read((await busy("61")).serac)).rejects.toThrow("it is unavailable");
    await expect(read(connect((await busy("50")).url, { timeoutMs: 40_000 }))).rejects.toThrow("it is unavailable");
    vi.spyOn(Date, "now").mockReturnValue(0);
    expect(pauseAfter(0, new Date(9000).toUTCString())).toBeCloseTo(9042, 0);
    expect(pauseAfter(30, "soon")).toBeCloseTo(5333, 0);
  });

  it("with the whole body, and with fresh headers", async () => {
    skipPauses();
    const { url, requests } = await scripted(hangUp, success);
    let tokens = 0;
    const serac = connect(`${url}/under/a/prefix/`, { headers: async () => ({ Authorization: `Bearer ${++tokens}` }) });
    await serac.putObject({ bucket: "files", key: "a b", body: new Blob(["bytes"]) });
    const sent = { url: "/under/a/prefix/v1/buckets/files/object?key=a%20b", body: "bytes" };
    expect(requests).toMatchObject([1, 2].map((n) => ({ ...sent, headers: { authorization: `Bearer ${n}` } })));
  });

  it("no more once the signal is aborted in a pause", async () => {
    const stop = new AbortController();
    const fetch = vi.fn(async () => {
      setImmediate(() => stop.abort("enough"));
      return new Response(null, { status: 429, headers: { "retry-after": "60" } });
    });
    await expect(connect("http://127.0.0.1:1", { fetch }).count(NAME, stop)).rejects.toBe("enough");
    expect(fetch).toHaveBeenCalledOnce();
  });
});

describe("time", () => {
  it("runs out for a silent server, and a write's outcome is then unknown", async () => {
    const serac = connect((await scripted(() => {})).url, { timeoutMs: 20 });
    const message = expect.stringContaining("gave no answer to count within 20 ms");
    await expect(read(serac)).rejects.toMatchObject({ code: "unavailable", message });
    await expect(append(serac)).rejects.toMatchObject({ code: "unknown_outcome" });
  });

  it("is not limited by Node's own dispatcher, which still carries the request", async () => {
    const { url, serac } = await scripted(success);
    await (await fetch(url)).text();
    const dispatcher: { dispatch(options: object): boolean } =
      Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.2")) ??
      Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"));
    const dispatch = vi.spyOn(dispatcher, "dispatch");
    onTestFinished(() => dispatch.mockRestore());
    await read(serac);
    expect(dispatch.mock.calls[0][0]).toMatchObject({ headersTimeout: 0, bodyTimeout: 0 });
  });

  it("ends with an abort, which hangs up", async () => {
    const stop = new AbortController();
    const { serac, requests } = await scripted(() => stop.abort());
    await expect(serac.optimize(NAME, stop)).rejects.toMatchObject({ name: "AbortError" });
    await requests[0].closed;
  });
});

describe("a reply that is not Serac's", () => {
  it.each([
    ["a page", reply(200, "<html>"), "unavailable", "status 200, and not as Serac does"],
    ["other JSON", reply(200, { ok: true }), "unavailable", "not as Serac does"],
    ["a foreign 404", reply(404, { error: { code: 404, message: "no" } }), "unavailable", "not as Serac does"],
    ["a redirect", reply(302, "", { location: "/login" }), "unavailable", "a redirect, which is not followed"],
    ["a gateway's 401", reply(401), "forbidden", "status 401; check the credentials"],
  ])("is told apart: %s", async (_, step, code, words) => {
    const { serac, requests } = await scripted(step);
    const calls = [
      () => read(serac),
      () => serac.deleteIndex(NAME),
      () => serac.getObject({ bucket: "files", key: "k" }),
      () => serac.exportArrow(NAME),
      () => all(serac.streamAnswer(QUESTION)),
    ];
    for (const call of calls)
      await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
    expect(requests).toHaveLength(calls.length);
  });
});

describe("a stream", () => {
  const PIECE = 'event: text\ndata: {"type":"text","text":"é😀"}\n\n';

  it("is read whatever its bytes' boundaries, past comments and events of later releases", async () => {
    const stream = `: waiting\n\n${PIECE}event: thought\ndata: x\n\nevent: done\r\ndata: {"type":"done"}\r\n\r\n`;
    const body = new ReadableStream({
      start: (bytes) => Buffer.from(stream).forEach((byte) => bytes.enqueue(Uint8Array.of(byte))),
    });
    const serac = connect("http://127.0.0.1:1", { fetch: async () => new Response(body, { headers: EVENTS }) });
    expect(await all(serac.streamAnswer(QUESTION))).toEqual([{ type: "text", text: "é😀" }, { type: "done" }]);
  });

  it.each([
    ["ends early", reply(200, PIECE, EVENTS), "unavailable", "ended before the answer was done"],
    ["breaks", breakAfter(PIECE, EVENTS), "unavailable", "ended within its answer"],
    ["is garbled", reply(200, `${PIECE}event: text\ndata: {\n\n`, EVENTS), "unavailable", "not Serac's"],
    [
      "fails",
      reply(200, `${PIECE}event: error\ndata: {"error":{"code":"corrupt","message":"bad"}}\n\n`, EVENTS),
      "corrupt",
      "bad",
    ],
  ])("that %s is an error, and is not begun again", async (_, step, code, words) => {
    skipPauses();
    const { serac, requests } = await scripted(refusal(503, "unavailable"), step);
    await expect(all(serac.streamAnswer(QUESTION))).rejects.toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
    expect(requests).toHaveLength(2);
  });

  it("of an object that is cut short is an error", async () => {
    const { serac } = await scripted(breakAfter("half", { "content-length": 8, "content-disposition": "inline" }));
    const download = serac.getObject({ bucket: "files", key: "k" }).then((object) => object.text());
    await expect(download).rejects.toMatchObject({ code: "unavailable" });
  });
});

it.each<[string, ConnectOptions & Record<string, unknown>, string]>([
  ["localhost:7420", {}, "is not a server's URL"],
  ["/serac", {}, "is not a server's URL"],
  ["http://127.0.0.1:1?key=1", {}, "with no parameters"],
  ["http://me:secret@127.0.0.1:1", {}, 'the URL must hold no credentials; give them in "apiKey"'],
  ["http://127.0.0.1:1", { timeout: 5 }, 'there is no option "timeout"'],
  ["http://127.0.0.1:1", { retries: -1 }, '"retries" must be'],
  ["http://127.0.0.1:1", { timeoutMs: 2 ** 31 }, '"timeoutMs" must be'],
])("connect refuses %s with %j", (url, options, words) => expect(() => connect(url, options)).toThrow(words));

it("sends a large body whole, with the settings under which Node keeps no copy of it", async () => {
  const { url, requests } = await scripted(success);
  const send = vi.fn(fetch);
  await connect(url, { fetch: send }).putObject({ bucket: "files", key: "k", body: new Uint8Array(17_000_000) });
  expect(send.mock.calls[0][1]).toMatchObject({ redirect: "error", window: null });
  expect([requests[0].headers["content-length"], requests[0].body.length]).toEqual(["17000000", 17_000_000]);
});

it("hangs up on a download that is cancelled before its first read", async () => {
  const send = vi.fn<typeof fetch>(async () => new Response("bytes", { headers: { "content-disposition": "inline" } }));
  const { body } = await connect("http://127.0.0.1:1", { fetch: send }).getObject({ bucket: "files", key: "k" });
  await body[Symbol.asyncIterator]().return?.();
  expect(send.mock.calls[0][1]?.signal?.aborted).toBe(true);
});

it("does not let a content-type among its headers become an upload's", async () => {
  const { url, requests } = await scripted(success);
  const serac = connect(url, { headers: { "Content-Type": "application/json" } });
  await serac.putObject({ bucket: "files", key: "k", body: "plain words" });
  expect(requests[0].headers).not.toHaveProperty("content-type");
});

it("refuses a bad header without quoting it", async () => {
  const { url, requests } = await scripted(success);
  const failure = read(connect(url, { headers: { authorization: "secret\nx" } }));
  await expect(failure).rejects.toMatchObject({ code: "invalid", message: expect.not.stringContaining("secret") });
  expect(requests).toEqual([]);
});
