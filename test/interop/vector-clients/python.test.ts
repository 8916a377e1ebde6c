import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { installed, runClient, serve } from "./clients.js";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));

async function pytest(file: string) {
  return runClient(installed("venv/bin/python"), ["-m", "pytest", file], FOLDER, { SERAC_URL: await serve() });
}

// The totals are held, so that a test which is skipped or not found cannot go unseen.
test("langchain-aws passes LangChain's standard tests but two of its own making, and searches as brute force does", async () => {
  expect(await pytest("test_langchain.py")).toMatch(/^40 passed, 2 xfailed(, \d+ warnings?)? in /m);
});

test("LlamaIndex builds, filters, changes and clears an index", async () => {
  expect(await pytest("test_llama_index.py")).toMatch(/^6 passed(, \d+ warnings?)? in /m);
});
