// Answers by a real model behind llama.cpp's server. It is too slow for CI: `npm run test:llama` runs it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished, vi } from "vitest";
import { connect } from "../../src/client/index.js";
import { testServer } from "../support/servers.js";

const NAME = { bucket: "demo", index: "incidents" };
const ASKED = { ...NAME, topK: 3, select: [], temperature: 0, maxAnswerTokens: 80 };

async function startLlama() {
  const args = "-m .cache/llama/model.gguf --host 127.0.0.1 --port 0 --ctx-size 2048 --parallel 1 --offline".split(" ");
  const child = spawn(".cache/llama/server/bin/llama-server", args, { stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(child, "close");
  const kill = async () => void (child.kill("SIGKILL"), await ended);
  onTestFinished(kill);
  for await (const line of createInterface(child.stderr)) {
    const url = /listening on (http\S+)/.exec(line)?.[1];
    if (url) return (child.stderr.resume(), { url, kill });
  }
  throw new Error("llama-server ended before it listened");
}

it("answers through llama.cpp, stops it when the client leaves, and reports its faults", async () => {
  const llama = await startLlama();
  const { url } = await testServer({ cacheFolder: ".cache", chat: { url: `${llama.url}/v1`, timeoutMs: 300_000 } });
  const serac = connect(url);
  const incidents = readFileSync("samples/incidents.jsonl", "utf8").trim().split("\n");
  await serac.createIndex(NAME);
  await serac.upsert({
    ...NAME,
    rows: incidents.map((line) => JSON.parse(line)).map(({ id, text }) => ({ key: id, text })),
  });

  const text = "Why did partner integrations fail their TLS handshake?";
  const first = await serac.answer({ ...ASKED, text });
  expect(first).toMatchObject({ outcome: "answered", answer: expect.stringMatching(/certificate/i) });
  expect(first.citations).toContainEqual(expect.objectContaining({ number: 1, supported: true }));
  expect(first.usage!.promptTokens).toBeGreaterThan(first.tokens);

  const history = [
    { role: "user", content: text },
    { role: "assistant", content: first.answer },
  ] as const;
  const followUp = await serac.answer({ ...ASKED, text: "How was that fixed?", history });
  expect(followUp).toMatchObject({ outcome: "answered", passages: { 0: { source: "INC-1002" } } });

  const overfull = await serac.answer({ ...ASKED, text, topK: 60, maxTokens: 10_000 });
  expect(overfull.error?.message).toContain("does not fit its context");

  const long = { ...ASKED, text: "List every database incident in full detail.", topK: 8, maxAnswerTokens: 900 };
  const slot = async () => (await (await fetch(`${llama.url}/slots`)).json())[0];
  for await (const { type } of serac.streamAnswer(long)) if (type === "text") break;
  await vi.waitUntil(async () => !(await slot()).is_processing, 120_000);
  expect((await slot()).next_token[0].has_next_token).toBe(true);

  let last;
  for await (last of serac.streamAnswer(long)) if (last.type === "text") await llama.kill();
  expect(last).toMatchObject({ outcome: "failed", error: { message: expect.stringContaining("in the middle") } });
});
