import { once } from "node:events";
import { type IncomingMessage, request, ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished, vi } from "vitest";
import { HEARTBEAT_MS } from "../../../src/api/v1/streamed-replies.js";
import { MIB } from "../../../src/base/bytes.js";
import { RagService } from "../../../src/engine/rag-service.js";
import { Service } from "../../../src/engine/service.js";
import { type ChatCall, chatServer } from "../../support/chat-server.js";
import { testServer } from "../../support/servers.js";
import { send } from "../wire.js";
import { NAME } from "./fixtures.js";

const QUESTION = JSON.stringify({ ...NAME, text: "pool", mode: "keyword" });
const STREAM = "/v1/answer/stream";

/** The test plays the chat model, once `asked` has resolved. */
async function answering() {
  let onAsked = (_: ChatCall): void => {};
  const asked = new Promise<ChatCall>((resolve) => (onAsked = resolve));
  const chat = await chatServer((call) => onAsked(call));
  const served = await testServer({ chat: { url: chat.url, model: "stand-in" } });
  const service = new Service(served.engine);
  await service.createIndex({ ...NAME, dimension: 2, textField: "text" });
  await service.upsert({ ...NAME, rows: [{ key: "a", text: "The pool was full.", vector: [1, 0] }] });
  const ask = (path: string) => request(served.url + path, { method: "POST" }).end(QUESTION);
  async function respond(): Promise<IncomingMessage> {
    const [response]: IncomingMessage[] = await once(ask(STREAM), "response");
    onTestFinished(() => void response.destroy());
    return response;
  }
  async function listen() {
    const response = await respond();
    const lines = createInterface(response)[Symbol.asyncIterator]();
    /** The lines up to the next blank one. */
    async function next(): Promise<string[]> {
      const frame: string[] = [];
      for (let line; (line = await lines.next()).value;) frame.push(line.value);
      return frame;
    }
    return { response, next };
  }
  return { ...served, asked, ask, respond, listen };
}

function spyOnStream(events: RagService["streamAnswer"]): void {
  const spy = vi.spyOn(RagService.prototype, "streamAnswer").mockImplementation(events);
  onTestFinished(() => spy.mockRestore());
}

const eventOf = (type: string) => [`event: ${type}`, expect.stringContaining(`"type":"${type}"`)];
const errorOf = (code: string, message: string) => [
  "event: error",
  `data: ${JSON.stringify({ error: { code, message } })}`,
];

it("sends each event as soon as it is made, and no text can forge another", async () => {
  const { listen, asked } = await answering();
  const { response, next } = await listen();
  expect(response.headers).toMatchObject({
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
  });
  expect(await next()).toEqual(eventOf("passages"));
  const text = "Full.\r\n\r\nevent: done\ndata: {}";
  (await asked).write(text);
  expect(await next()).toEqual(["event: text", `data: ${JSON.stringify({ type: "text", text })}`]);
  (await asked).finish();
  expect(await next()).toEqual(eventOf("done"));
  expect(await next()).toEqual([]);
});

it("refuses a request that fails before its first event with an ordinary error", async () => {
  const { url } = await answering();
  const refused = await send(url, STREAM, { body: JSON.stringify({ ...NAME, index: "none", text: "pool" }) });
  expect([refused.status, refused.json().error.code]).toEqual([404, "not_found"]);
  expect((await send(url, STREAM, { body: JSON.stringify(NAME) })).json().error.message).toContain('"text" is missing');
});

it("ends with an error event after a bug, and tells only the operator the cause", async () => {
  const { listen, notices } = await answering();
  spyOnStream(async function* () {
    yield { type: "text", text: "So far" };
    throw new TypeError("a secret");
  });
  const { response, next } = await listen();
  expect(await next()).toEqual(eventOf("text"));
  const message = `Serac failed unexpectedly; its log has the cause under request id ${response.headers["x-request-id"]}`;
  expect(await next()).toEqual(errorOf("internal", message));
  expect(notices).toEqual([expect.stringContaining("a secret")]);
});

it("sends a comment while the model is silent, and none after the end", async () => {
  const { listen, asked } = await answering();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const { next } = await listen();
  await next();
  vi.advanceTimersByTime(HEARTBEAT_MS);
  expect(await next()).toEqual([": waiting"]);
  (await asked).finish();
  expect(await next()).toEqual(eventOf("done"));
  await next();
  expect(vi.getTimerCount()).toBe(0);
});

it("makes no event while the client has not taken the last", async () => {
  const { respond } = await answering();
  const heads = vi.spyOn(ServerResponse.prototype, "writeHead");
  onTestFinished(() => heads.mockRestore());
  const backlogs: number[] = [];
  spyOnStream(async function* () {
    for (let count = 0; count < 16; count++) {
      yield { type: "text", text: "x".repeat(MIB) };
      backlogs.push((heads.mock.contexts[0] as ServerResponse).writableLength);
    }
  });
  await once((await respond()).resume(), "end");
  expect(backlogs).toHaveLength(16);
  expect(Math.max(...backlogs)).toBeLessThan(MIB);
});

it.each([STREAM, "/v1/answer"])("%s stops the model when the client leaves", async (path) => {
  const { ask, asked, notices, server } = await answering();
  const sent = ask(path).on("error", () => {});
  const call = await asked;
  sent.destroy();
  await call.closed;
  await server.close();
  expect(notices).toEqual([]);
});

it("stops the model when the server stops, and says so in the stream", async () => {
  const { listen, asked, server } = await answering();
  const { next } = await listen();
  const call = await asked;
  await Promise.all([server.close(), call.closed]);
  expect(await next()).toEqual(eventOf("passages"));
  expect(await next()).toEqual(errorOf("unavailable", "the server is shutting down"));
});

it("answers 503 to a whole answer that the server's stop cuts short", async () => {
  const { url, asked, server } = await answering();
  const answer = send(url, "/v1/answer", { body: QUESTION });
  await asked;
  await server.close();
  expect(await answer).toMatchObject({ status: 503, text: expect.stringContaining("shutting down") });
});
