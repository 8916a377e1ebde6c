import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished } from "vitest";
import { open } from "../../src/library/index.js";
import { start } from "../cli/run-serac.js";
import { testFolder } from "../support/engines.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { startAgent } from "./agent.js";

const SEARCH = { name: "search", arguments: { query: "full disk" } };
const INITIALIZE = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };

/** The command with no client, so that all that it prints and how it ends can be seen. */
function startRaw(flags: string[], cwd = testFolder()) {
  const started = start(["mcp", "--index", "app/notes", ...flags], { cwd });
  const lines = createInterface(started.child.stdout)[Symbol.asyncIterator]();
  const send = (message: object) => started.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const receive = async () => JSON.parse((await lines.next()).value);
  send({ id: 0, method: "initialize", params: INITIALIZE });
  send({ method: "notifications/initialized" });
  return { ...started, lines, send, receive };
}

/** A server that answers nothing. */
async function silentServer() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  // It listens on a port, not on a path.
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const nextResponse = async (): Promise<ServerResponse> => (await once(server, "request"))[1];
  return { url, nextResponse };
}

it("searches a store with no server, prints only the protocol, and ends well when stdin does", async () => {
  const cwd = testFolder();
  const modelFolder = await writeTinyModel(join(cwd, "model"));
  const serac = await open({ store: join(cwd, "store"), cacheFolder: join(cwd, "cache"), modelFolder });
  await serac.createIndex({ bucket: "app", index: "notes" });
  await serac.upsert({ bucket: "app", index: "notes", rows: [{ key: "a", text: "the disk is full" }] });
  await serac.close();

  const flags = ["--store", "store", "--cache-folder", "cache", "--model-folder", "model"];
  const { child, code, lines, send, receive } = startRaw(flags, cwd);
  expect(await receive()).toMatchObject({ id: 0, result: { serverInfo: { name: "serac" } } });
  child.stdin.write("not JSON\n");
  send({ id: 1, method: "tools/call", params: SEARCH });
  expect(await receive()).toMatchObject({ id: 1, result: { structuredContent: { passages: [{ source: "a" }] } } });
  child.stdin.end();
  expect(await lines.next()).toMatchObject({ done: true });
  expect(await code).toBe(0);
});

it("makes no store where there is none, and ends well on SIGTERM", async () => {
  const cwd = testFolder();
  const { child, code, send, receive } = startRaw(["--store", "typo"], cwd);
  await receive();
  send({ id: 1, method: "tools/call", params: SEARCH });
  expect((await receive()).result).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("typo") }],
  });
  child.kill("SIGTERM");
  expect(await code).toBe(0);
  expect(existsSync(join(cwd, "typo"))).toBe(false);
});

it("gives up a call that is under way when stdin ends", async () => {
  const { url, nextResponse } = await silentServer();
  const { child, code, send, stderr } = startRaw(["--endpoint", url]);
  send({ id: 1, method: "tools/call", params: SEARCH });
  await nextResponse();
  child.stdin.end();
  expect([await code, await stderr]).toEqual([0, ""]);
});

it("drops the request of a call that is cancelled, and serves the next, in the protocol of 2026 too", async () => {
  const { url, nextResponse } = await silentServer();
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const agent = await startAgent(["--endpoint", url, "--index", "app/notes"], { versionNegotiation });
  onTestFinished(() => agent.client.close());
  const stop = new AbortController();
  const cancelled = agent.client.callTool(SEARCH, { signal: stop.signal });
  const dropped = once(await nextResponse(), "close");
  stop.abort();
  await expect(cancelled).rejects.toThrow();
  await dropped;

  const next = agent.call("search", SEARCH.arguments);
  const reply = { passages: [], tokens: 0, relevant: false };
  (await nextResponse()).setHeader("content-type", "application/json").end(JSON.stringify(reply));
  expect(await next).toMatchObject(reply);
});
