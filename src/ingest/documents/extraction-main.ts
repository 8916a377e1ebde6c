// The entry point of the child process that reads documents. A parser's crash or runaway takes down this one alone.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { KIB } from "../../base/bytes.js";
import { hasCode, invariant, SeracError } from "../../base/errors.js";
import { loggedMessageOf } from "../../base/logged-error.js";
import { loadTokenCounter, type TokenCounter, type TokenizerSource } from "../../models/token-counter.js";
import { chunkDocument } from "./chunker.js";
import type { Chunk } from "./document.js";
import type { Job, Order, Outcome, Report, WatchdogOrders } from "./protocol.js";
import { readDocument } from "./readers/read-document.js";

/** The parent decodes a message in one go, on its event loop. */
const CHARACTERS_PER_REPORT = 128 * KIB;
const CHARACTERS_PER_CHUNK_RECORD = 100;

const orders: WatchdogOrders = JSON.parse(process.env.SERAC_WATCHDOG ?? "");
const watching = once(new Worker(new URL("./watchdog.js", import.meta.url), { workerData: orders }), "message");
const counters = new Map<string, TokenCounter>();
let incoming: { readonly job: Job; readonly bytes: Buffer; filled: number } | undefined;

function report(message: Report): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}

async function counterFor(source: TokenizerSource): Promise<TokenCounter> {
  const name = JSON.stringify(source);
  const counter = counters.get(name) ?? (await loadTokenCounter(source));
  counters.set(name, counter);
  return counter;
}

async function reportChunks(chunks: readonly Chunk[]): Promise<void> {
  let [first, characters] = [0, 0];
  for (const [position, { text, heading = "" }] of chunks.entries()) {
    characters += text.length + heading.length + CHARACTERS_PER_CHUNK_RECORD;
    if (characters < CHARACTERS_PER_REPORT && position < chunks.length - 1) continue;
    await report({ kind: "chunks", chunks: chunks.slice(first, position + 1) });
    [first, characters] = [position + 1, 0];
  }
}

async function extract(job: Job, bytes: Buffer, countTokens: TokenCounter): Promise<Outcome> {
  // Before reading, since a parser may take the bytes over.
  const contentHash = createHash("sha256").update(bytes).digest("hex");
  const document = await readDocument(bytes, job);
  if ("state" in document) return document;
  const chunks = chunkDocument(document, countTokens, job, job.maxChunks);
  if (chunks.length === 0) return { state: "skipped", reason: "blank: it holds no text" };
  if (chunks.length > job.maxChunks) {
    const reason = `too large: its chunks are over the limit of ${job.maxChunks}; split it, or raise chunkSize`;
    return { state: "skipped", reason };
  }
  await reportChunks(chunks);
  const { format, title } = document;
  return { state: "extracted", format, ...(title !== undefined && { title }), contentHash };
}

async function serve(job: Job, bytes: Buffer): Promise<Report> {
  try {
    const [countTokens] = await Promise.all([counterFor(job.tokenizer), watching]);
    await report({ kind: "started" });
    const outcome = await extract(job, bytes, countTokens).catch((error: unknown): Outcome => {
      if (hasCode(error, "invalid")) return { state: "failed", reason: error.message };
      throw error;
    });
    return { kind: "done", outcome, residentBytes: process.memoryUsage.rss() };
  } catch (error) {
    if (error instanceof SeracError) return { kind: "error", code: error.code, message: error.message };
    return { kind: "error", code: "unavailable", message: `extraction failed: ${loggedMessageOf(error)}` };
  }
}

process.on("message", (order: Order) => {
  if (order.kind === "begin") {
    incoming = { job: order.job, bytes: Buffer.alloc(order.job.size), filled: 0 };
    return;
  }
  invariant(incoming, "a job begins before its bytes come");
  if (order.kind === "bytes") {
    incoming.bytes.set(order.bytes, incoming.filled);
    incoming.filled += order.bytes.length;
    return;
  }
  void serve(incoming.job, incoming.bytes).then(report);
  incoming = undefined;
});
process.on("disconnect", () => process.exit(0));
