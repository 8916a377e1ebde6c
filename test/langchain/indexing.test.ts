import { Document } from "@langchain/core/documents";
import { index, type ListKeyOptions, RecordManager, type UpdateOptions } from "@langchain/core/indexing";
import { describe, expect, it } from "vitest";
import { SeracVectorStore } from "../../src/langchain/index.js";
import { BACKENDS, hashEmbeddings, useBackend } from "./backends.js";

/** @langchain/core has only the interface. Time is a counter. */
class MemoryRecords extends RecordManager {
  private readonly records = new Map<string, { at: number; group: string | null }>();
  private now = 0;

  async createSchema() {}

  async getTime() {
    return ++this.now;
  }

  async update(keys: string[], { groupIds }: UpdateOptions = {}) {
    keys.forEach((key, i) => this.records.set(key, { at: this.now, group: groupIds?.[i] ?? null }));
  }

  async exists(keys: string[]) {
    return keys.map((key) => this.records.has(key));
  }

  async listKeys({ before = Infinity, groupIds, limit }: ListKeyOptions = {}) {
    const listed = [...this.records].filter(([, { at, group }]) => at < before && (groupIds?.includes(group) ?? true));
    return listed.slice(0, limit).map(([key]) => key);
  }

  async deleteKeys(keys: string[]) {
    for (const key of keys) this.records.delete(key);
  }
}

const chunks = (source: string, ...texts: string[]) =>
  texts.map((pageContent) => new Document({ pageContent, metadata: { source, loc: { lines: { from: 1, to: 2 } } } }));

describe.each(BACKENDS)("LangChain's indexing API on the %s", (kind) => {
  const backend = useBackend(kind);

  it.each(["the caller's", "the server's"])("keeps the index in step, with %s embeddings", async (whose) => {
    const embeddings = whose === "the caller's" ? hashEmbeddings() : undefined;
    const vectorStore = new SeracVectorStore(embeddings, backend.newIndex());
    const recordManager = new MemoryRecords();
    async function run(docsSource: Document[], options: Parameters<typeof index>[0]["options"]) {
      const counts = await index({ docsSource, recordManager, vectorStore, options });
      const stored = await vectorStore.similaritySearch("anything", 100);
      expect(stored.map(({ id }) => id).sort()).toEqual((await recordManager.listKeys()).sort());
      return { ...counts, texts: stored.map(({ pageContent }) => pageContent).sort() };
    }
    const incremental = { cleanup: "incremental", sourceIdKey: "source" } as const;
    const all = [...chunks("a.md", "ant", "ape"), ...chunks("b.md", "bat", "bee")];

    expect(await run(all, incremental)).toMatchObject({ numAdded: 4, texts: ["ant", "ape", "bat", "bee"] });
    expect(await run(all, incremental)).toMatchObject({ numAdded: 0, numSkipped: 4, numDeleted: 0 });
    const edited = chunks("a.md", "ant", "auk");
    expect(await run(edited, incremental)).toMatchObject({ numDeleted: 1, texts: ["ant", "auk", "bat", "bee"] });

    await vectorStore.delete({ filter: { source: "a.md" } });
    const forced = await run([...edited, all[2]], { forceUpdate: true });
    expect(forced).toMatchObject({ numUpdated: 3, texts: ["ant", "auk", "bat", "bee"] });

    const full = { cleanup: "full", cleanupBatchSize: 1 } as const;
    expect(await run(edited, full)).toMatchObject({ numDeleted: 2, texts: ["ant", "auk"] });
    expect(await run([], full)).toMatchObject({ numDeleted: 2, texts: [] });
  });
});
