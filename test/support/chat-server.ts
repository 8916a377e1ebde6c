// A stand-in for an OpenAI-compatible chat endpoint, on a loopback port.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface ChatCall {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: { messages: { role: string; content: string }[] } & Record<string, unknown>;
  readonly response: ServerResponse;
  /** Resolves when the connection has ended, from either side. */
  readonly closed: Promise<unknown>;
  /** Sends one event, and the headers before the first. */
  send(data: object | string): void;
  /** Sends pieces of the answer. */
  write(...pieces: string[]): void;
  /** Ends the answer as OpenAI does. */
  finish(reason?: string): void;
}

/** A string is the answer, sent word by word. A function plays the endpoint itself. */
export type ChatScript = string | ((call: ChatCall) => unknown);

/** `url` is the base URL, and `script` can be changed between calls. It closes when the test ends, or by `close`. */
export async function chatServer(script: ChatScript = "The pool was full [1].", onEnd = onTestFinished) {
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as ChatCall["body"];
    const call = { path: request.url!, headers: request.headers, body, ...writerOf(response) };
    chat.calls.push(call);
    if (typeof chat.script !== "string") return void chat.script(call);
    call.write(...chat.script.split(/(?= )/));
    call.finish();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  onEnd(close);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const chat = { url, script, calls: [] as ChatCall[], close };
  return chat;
}

function writerOf(response: ServerResponse) {
  const send = (data: object | string) => {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`);
  };
  const choice = (delta: object, reason: string | null) =>
    send({ model: "stand-in", choices: [{ index: 0, delta, finish_reason: reason }], usage: null });
  return {
    response,
    closed: once(response, "close"),
    send,
    write: (...pieces: string[]) => pieces.forEach((content) => choice({ content }, null)),
    finish(reason = "stop") {
      choice({}, reason);
      send({ choices: [], usage: { prompt_tokens: 120, completion_tokens: 7 } });
      send("[DONE]");
      response.end();
    },
  };
}
