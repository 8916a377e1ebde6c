import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { EmbeddingsInterface } from "@langchain/core/embeddings";
import { afterAll, beforeAll, vi } from "vitest";
import { startServer } from "../../src/api/server.js";
import { connect, type Serac } from "../../src/client/index.js";
import { openEngine } from "../../src/engine/open-engine.js";
import { open } from "../../src/library/index.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { standInVector } from "../support/stand-ins.js";
import { writeTinyModel } from "../support/tiny-model.js";

export const BACKENDS = ["server", "library"] as const;

export interface Backend {
  serac: Serac;
  /** Of the server. */
  url: string;
  /** The place of an index that no test has used. */
  newIndex(): { serac: Serac; bucket: string; index: string };
}

/** One Serac with the tiny models, for all the tests of a `describe`. */
export function useBackend(kind: (typeof BACKENDS)[number]): Backend {
  let count = 0;
  const closers: (() => unknown)[] = [];
  // `beforeAll` fills in the rest.
  const backend = { newIndex: () => ({ serac: backend.serac, bucket: "app", index: `docs-${++count}` }) } as Backend;
  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), "serac-test-"));
    closers.push(() => rmSync(folder, { recursive: true, force: true }));
    const options = { cacheFolder: join(folder, "cache"), modelFolder: await writeTinyModel(join(folder, "model")) };
    if (kind === "server") {
      const engine = await openEngine({ ...options, store: new MemoryStore(), background: false });
      const server = await startServer(engine, { port: 0, onNotice: () => {} });
      closers.push(
        () => engine.close(),
        () => server.close(),
      );
      backend.url = server.url;
    }
    backend.serac = kind === "server" ? connect(backend.url) : await open({ ...options, store: join(folder, "store") });
    closers.push(() => backend.serac.close());
  });
  beforeAll(turnTracingOff);
  afterAll(async () => {
    for (const close of closers.reverse()) await close();
    vi.unstubAllEnvs();
  });
  return backend;
}

/** Whatever the developer's shell says, no run is sent to LangSmith. */
export const NO_TRACING = Object.fromEntries(
  ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"].map((name) => [name, ""]),
);

function turnTracingOff() {
  for (const [name, value] of Object.entries(NO_TRACING)) vi.stubEnv(name, value);
}

/** Vectors of any length and direction, by a hash of the text. */
export function vectorOf(text: string) {
  return Array.from(standInVector("test", 8, text), (value) => value / 64);
}

export function hashEmbeddings() {
  return {
    embedDocuments: vi.fn(async (texts: string[]) => texts.map(vectorOf)),
    embedQuery: vi.fn(async (text: string) => vectorOf(text)),
  } satisfies EmbeddingsInterface;
}
