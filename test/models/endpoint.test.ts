import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { MAX_PENDING_CALLS } from "../../src/models/admission.js";
import { loadTokenCounter } from "../../src/models/token-counter.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { defineOwn, KEY } from "./defined-models.js";
import { ManualClock } from "./manual-clock.js";
import { type Answerer, answerWell, lengthOf, reply, startEndpoint } from "./mock-endpoint.js";
import { scratchFolder } from "./scratch-folder.js";
import { dot } from "./similarity.js";

const SECRET = "the merger closes on Friday";
const START_MS = Date.UTC(2030, 0, 1);

/** Time passes only in sleeps, at once. */
class SleepingClock extends ManualClock {
  sleptMs = 0;

  override now(): number {
    return START_MS + this.sleptMs;
  }

  override async sleep(ms = 0): Promise<void> {
    this.sleptMs += ms;
  }
}

async function setUp(answer?: Answerer, settings: object = {}) {
  const { url, requests } = await startEndpoint(answer);
  const clock = new SleepingClock();
  const own = { url, model: "remote", dimension: 3, maxTokens: 103, apiKeyVariable: "TEST_KEY", ...settings };
  const inputs = (): string[][] => requests.map(({ body }) => body.input);
  return { ...(await defineOwn(own, { clock, random: seededRandom(1) })), requests, inputs, clock };
}

/** An error in the published form, which repeats all that it was sent. */
function failWith(status: number, headers = {}, code?: string): Answerer {
  return (response, request) => {
    const echo = JSON.stringify(request);
    reply(response, status, { error: { message: echo, type: KEY, param: SECRET, code: code ?? echo } }, headers);
  };
}

function firstThenWell(times: number, answer: Answerer): Answerer {
  return (response, request, ordinal) => (ordinal <= times ? answer : answerWell)(response, request, ordinal);
}

async function expectFailure(call: Promise<unknown>, code: string, message: string): Promise<void> {
  const error = await call.catch((failure: unknown) => failure);
  expect(error).toMatchObject({ code, message: expect.stringContaining(message) });
  expect(inspect(error, { depth: null, showHidden: true })).not.toMatch(/dummy-key|merger/);
}

describe("a model at an endpoint", () => {
  it("is sent the key, the remote name and the purpose's prefix, and nothing optional", async () => {
    const { embedder, requests } = await setUp(answerWell, { queryPrefix: "q: ", passagePrefix: "p: " });
    await embedder.embed([], "query");
    await embedder.embed(["cat"], "query");
    await embedder.embed(["dog"], "passage");
    expect(requests[0]).toMatchObject({ path: "/v1/embeddings", headers: { authorization: `Bearer ${KEY}` } });
    expect(requests.map(({ body }) => body)).toEqual([
      { model: "remote", input: ["q: cat"] },
      { model: "remote", input: ["p: dog"] },
    ]);
    expect(inspect(embedder, { depth: null, showHidden: true })).not.toContain(KEY);
  });

  it("is sent the dimensions if told, and no key if it needs none", async () => {
    const { embedder, requests } = await setUp(answerWell, { sendDimensions: true, apiKeyVariable: undefined });
    await embedder.embed(["cat"], "query");
    expect(requests[0]!.body.dimensions).toBe(3);
    expect(requests[0]!.headers).not.toHaveProperty("authorization");
  });

  it.each(["/", "/embeddings", "/embeddings/"])('is found when its URL ends in "%s" and a query', async (end) => {
    const { url, requests } = await startEndpoint();
    const { embedder } = await defineOwn({ url: `${url}${end}?v=1`, model: "m", dimension: 3, maxTokens: 99 });
    await embedder.embed(["cat"], "query");
    expect(requests[0]!.path).toBe("/v1/embeddings?v=1");
  });

  it.each(["float", "base64"])("gives unit vectors in the texts' order from %s answers", async (encodingFormat) => {
    const { embedder, inputs, requests } = await setUp(answerWell, { encodingFormat, batchTexts: 4 });
    const lengths = [5, 1, 9, 2, 7, 3, 8, 4, 6];
    const { vectors } = await embedder.embed(
      lengths.map((length) => "x".repeat(length)),
      "passage",
    );
    expect(vectors.map(lengthOf)).toEqual(lengths);
    for (const vector of vectors) expect(dot(vector, vector)).toBeCloseTo(1, 6);
    expect(
      inputs()
        .map(({ length }) => length)
        .sort(),
    ).toEqual([1, 4, 4]);
    expect(requests[0]!.body.encoding_format).toBe(encodingFormat);
  });

  it("gets no more tokens in a request than allowed, unless one text has them", async () => {
    const { embedder, inputs } = await setUp(answerWell, { batchTokens: 50, parallelCalls: 1 });
    await embedder.embed(
      [90, 22, 22, 23, 22].map((length) => "x".repeat(length)),
      "passage",
    );
    expect(inputs().map((input) => input.map(({ length }) => length))).toEqual([[90], [22, 22], [23], [22]]);
  });

  it("gets no empty text and no half of a character", async () => {
    const { embedder, inputs } = await setUp();
    await embedder.embed(["", "a\ud83d", `x${"😀".repeat(1_000_000)}`], "passage");
    expect(inputs()).toEqual([[" ", "a\ufffd", `x${"😀".repeat(24)}`]]);
  });

  it.each([
    ["bytes", "x", 91],
    ["files", " cat", 97],
  ])("gets a passage of maxTextTokens whole and no more, counted by %s", async (kind, token, maxTextTokens) => {
    const tokenizerFolder = kind === "files" ? await writeTinyModel(await scratchFolder()) : undefined;
    const { embedder, inputs } = await setUp(answerWell, { tokenizerFolder, passagePrefix: "passage: " });
    const source = await embedder.tokenizer();
    expect([source.kind, embedder.maxTextTokens]).toEqual([kind, maxTextTokens]);
    const fits = token.repeat(maxTextTokens);
    expect((await loadTokenCounter(source))(fits)).toBe(maxTextTokens);
    expect((await embedder.embed([fits], "passage")).truncated).toBe(0);
    expect((await embedder.embed([fits + token], "passage")).truncated).toBe(1);
    expect(inputs().map(([text]) => text!.trimEnd())).toEqual([`passage: ${fits}`, `passage: ${fits}`]);
  });

  it("answers a query while passages fill their parallel calls and their queue", async () => {
    const { models, embedder, inputs } = await setUp(
      (response, request) => request.body.input[0] === "query" && answerWell(response, request),
      { parallelCalls: 2 },
    );
    const stuck = Promise.allSettled(Array.from({ length: MAX_PENDING_CALLS }, () => embedder.embed(["p"], "passage")));
    await expectFailure(embedder.embed(["p"], "passage"), "unavailable", "already waiting");
    await expect.poll(inputs).toHaveLength(2);
    expect((await embedder.embed(["query"], "query")).vectors).toHaveLength(1);
    await models.close();
    expect(new Set((await stuck).map(({ status }) => status))).toEqual(new Set(["rejected"]));
    expect(inputs()).toEqual([["p"], ["p"], ["query"]]);
  });

  it("is hung up on at close, and asked nothing after it", async () => {
    const held: ServerResponse[] = [];
    const { models, embedder } = await setUp((response) => held.push(response));
    const failed = expectFailure(embedder.embed([SECRET], "passage"), "unavailable", "shutting down");
    await expect.poll(() => held.length).toBe(1);
    await Promise.all([once(held[0]!, "close"), models.close(), failed]);
    await expectFailure(embedder.embed([SECRET], "query"), "unavailable", "shutting down");
  });
});

describe("an endpoint that is busy or down", () => {
  it.each<[string, Answerer]>([
    ["429", failWith(429)],
    ["500", failWith(500)],
    ["a proxy's 502 page", (response) => response.writeHead(502).end("<html>Bad Gateway</html>")],
    ["a dropped connection", (response) => response.destroy()],
    ["half an answer", (response) => response.write('{"data":[', () => response.destroy())],
  ])("is asked again after %s", async (_, fault) => {
    const { embedder, requests, clock } = await setUp(firstThenWell(2, fault));
    expect((await embedder.embed(["cat"], "passage")).vectors.map(lengthOf)).toEqual([3]);
    expect(requests).toHaveLength(3);
    expect(clock.sleptMs).toBeGreaterThanOrEqual(750);
  });

  it.each([
    { "retry-after": "20" },
    { "retry-after": new Date(START_MS + 20_000).toUTCString() },
    { "retry-after-ms": "20000", "retry-after": "21" },
  ])("is left alone for as long as it says in %o", async (headers) => {
    const { embedder, clock } = await setUp(firstThenWell(1, failWith(429, headers)));
    await embedder.embed(["cat"], "passage");
    expect(clock.sleptMs).toBe(20_000);
  });

  it.each([
    ["query", 20],
    ["passage", 3_600],
  ] as const)("does not hold a %s for %i seconds", async (purpose, seconds) => {
    const { embedder, clock } = await setUp(failWith(429, { "retry-after": `${seconds}` }));
    await expectFailure(embedder.embed([SECRET], purpose), "unavailable", `429; try again in ${seconds} s`);
    expect(clock.sleptMs).toBe(0);
  });

  it("is given up on after six tries, and spared the call's other batches", async () => {
    const { embedder, inputs } = await setUp(failWith(503), { batchTexts: 1, parallelCalls: 1 });
    await expectFailure(embedder.embed([SECRET, "b", "c"], "passage"), "unavailable", "503 (6 tries)");
    await expectFailure(embedder.embed(["d"], "passage"), "unavailable", "503");
    expect(inputs().flat()).toEqual([...Array(6).fill(SECRET), ...Array(6).fill("d")]);
  });

  it.each(["before", "after"])("times out when it falls silent %s its headers", async (when) => {
    const { embedder, clock } = await setUp(
      (response) => {
        if (when === "before") clock.expireTimeouts();
        else response.write("{", () => setTimeout(() => clock.expireTimeouts(), 5));
      },
      { timeoutSeconds: 7 },
    );
    await expectFailure(embedder.embed([SECRET], "passage"), "unavailable", "did not answer within 7 s (6 tries)");
  });

  it("is not waited for after close", async () => {
    const { models, embedder, clock, requests } = await setUp(failWith(429, { "retry-after": "60" }));
    let naps = 0;
    clock.sleep = () => (naps++, models.close());
    await expectFailure(embedder.embed([SECRET], "passage"), "unavailable", "shutting down");
    expect([naps, requests.length]).toEqual([1, 1]);
  });
});

describe("an endpoint that is set up wrongly", () => {
  const vectors =
    (...embeddings: unknown[]): Answerer =>
    (response) =>
      reply(response, 200, { data: embeddings.map((embedding, index) => ({ index, embedding })) });
  const good = [1, 2, 3];
  const nan = Buffer.from(Float32Array.of(1, NaN, 3).buffer).toString("base64");

  it.each<[string, Answerer]>([
    ["401 (invalid_api_key); check the key", failWith(401, {}, "invalid_api_key")],
    ["403; check the key", failWith(403)],
    ['404; check "url"', failWith(404)],
    ["429 (insufficient_quota)", failWith(429, {}, "insufficient_quota")],
    ["a web page", (response) => response.end(`\n<!doctype html>${SECRET}`)],
    ["not valid JSON", (response) => response.end(`{"data": ${SECRET}`)],
    ["not a list of embeddings", failWith(200)],
    ["1 vectors for 2 texts", vectors(good)],
    ["2 dimensions, not 3", vectors(good, [1, 2])],
    ["finite numbers", vectors(good, [1, null, 3])],
    ["finite numbers", vectors(good, nan)],
    ["is zero", vectors(good, [0, 0, 0])],
    ["not base64 of 32-bit floats", vectors(good, "AAAA")],
    ["indexes", (response) => reply(response, 200, { data: [1, 1].map((index) => ({ index, embedding: good })) })],
    ["indexes", (response) => reply(response, 200, { data: [1, 2].map((index) => ({ index, embedding: good })) })],
    ["more than", (response) => response.end(" ".repeat(2_000_000))],
  ])("is unavailable at once: %s", async (message, fault) => {
    const { embedder, requests } = await setUp(fault);
    await expectFailure(embedder.embed([SECRET, "cat"], "passage"), "unavailable", message);
    expect(requests).toHaveLength(1);
  });

  it.each([302, 307])("is not followed when it redirects with %i", async (status) => {
    const elsewhere = await startEndpoint();
    const { embedder } = await setUp(failWith(status, { location: `${elsewhere.url}/embeddings` }));
    await expectFailure(embedder.embed([SECRET], "passage"), "unavailable", "follows no redirect");
    expect(elsewhere.requests).toEqual([]);
  });

  it("is unavailable, and blames no text, when it refuses every text", async () => {
    const { embedder, requests } = await setUp(failWith(400));
    await expectFailure(embedder.embed([SECRET, "cat"], "passage"), "unavailable", "even for a text of one word");
    expect(requests).toHaveLength(2);
  });
});

describe("an endpoint that refuses some requests", () => {
  const tooLarge: Answerer = (response) =>
    reply(response, 500, { error: { message: "input (600 tokens) is too large to process" } });

  it.each([
    ["400", failWith(400)],
    ["422", failWith(422)],
    ["500", tooLarge],
  ])("makes a call invalid when it refuses one of its texts with %s", async (status, refusal) => {
    const { embedder } = await setUp((response, request, ordinal) =>
      (request.body.input.includes(SECRET) ? refusal : answerWell)(response, request, ordinal),
    );
    await expectFailure(embedder.embed(["a", "b", SECRET, "c"], "passage"), "invalid", `status ${status}`);
  });

  it("gets smaller batches when it refuses large ones", async () => {
    const { embedder } = await setUp((response, request, ordinal) =>
      (request.body.input.length > 2 ? failWith(413) : answerWell)(response, request, ordinal),
    );
    const { vectors } = await embedder.embed(["a", "bb", "ccc", "dddd", "eeeee"], "passage");
    expect(vectors.map(lengthOf)).toEqual([1, 2, 3, 4, 5]);
  });
});
