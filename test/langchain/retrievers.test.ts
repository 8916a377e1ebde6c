import { once } from "node:events";
import type { DocumentInterface } from "@langchain/core/documents";
import { StringOutputParser } from "@langchain/core/output_parsers";
import { ChatPromptTemplate } from "@langchain/core/prompts";
import type { BaseRetrieverInput } from "@langchain/core/retrievers";
import { RunnablePassthrough, RunnableSequence } from "@langchain/core/runnables";
import { FakeChatModel } from "@langchain/core/utils/testing";
import { beforeAll, describe, expect, it, vi } from "vitest";
import type { Serac } from "../../src/client/index.js";
import { SeracRetriever, SeracVectorStore } from "../../src/langchain/index.js";
import { pdfOf } from "../support/documents.js";
import { BACKENDS, hashEmbeddings, useBackend } from "./backends.js";

const KILN = Array.from({ length: 8 }, (_, n) => `Let the kiln cool for ${n + 1} hours.`).join(" ");
const NOTES = [
  { id: "disk", pageContent: "the disk is full", metadata: { source: "disk.md", team: "ops", at: new Date(5) } },
  { id: "mail", pageContent: "mail lands in spam", metadata: { team: "web" } },
];

describe.each(BACKENDS)("retrievers on the %s", (kind) => {
  const backend = useBackend(kind);
  let notes: ReturnType<typeof backend.newIndex>;
  beforeAll(async () => void (await SeracVectorStore.fromDocuments(NOTES, undefined, (notes = backend.newIndex()))));

  it("merges a document's chunks into a passage that names its source, page and offsets", async () => {
    const { serac, ...name } = backend.newIndex();
    const body = await pdfOf(["A page about something else.", KILN]);
    await serac.putDocument({
      ...name,
      source: "manual.pdf",
      version: "v1",
      chunkSize: 32,
      tags: { team: "ops" },
      body,
    });
    const options = { serac, ...name, filter: { page: 2 } };

    const store = new SeracVectorStore(undefined, { serac, ...name });
    const chunks = await store.similaritySearch("kiln", 10, options.filter);
    chunks.sort((a, b) => a.metadata.chunk - b.metadata.chunk);
    expect(chunks.length).toBeGreaterThan(2);
    const [passage, ...others] = await new SeracRetriever(options).invoke("let the kiln cool");
    expect(others).toEqual([]);
    expect(passage.pageContent.replace(/\s+/g, " ")).toBe(KILN);
    expect(passage.id).toBe(chunks[0].id);
    expect(passage.metadata).toMatchObject({
      source: "manual.pdf",
      version: "v1",
      page: 2,
      startOffset: chunks[0].metadata.start_offset,
      endOffset: chunks.at(-1)!.metadata.end_offset,
      keys: chunks.map(({ id }) => id),
      team: "ops",
    });

    const [short] = await new SeracRetriever({ ...options, maxTokens: 40 }).invoke("let the kiln cool");
    expect(short.metadata.tokens).toBeLessThanOrEqual(40);
  });

  it("gives nothing when nothing is relevant, unless minRelevance is 0", async () => {
    expect(await new SeracRetriever(notes).invoke("zebra quagga")).toEqual([]);
    expect(await new SeracRetriever({ ...notes, minRelevance: 0 }).invoke("zebra quagga")).toHaveLength(2);
  });

  it("keeps a document's own metadata, and scores it as the store does in each mode", async () => {
    for (const ranking of [{ mode: "vector" }, { mode: "keyword" }, { mode: "hybrid" }, { rerank: true }] as const) {
      const options = { ...notes, mode: "hybrid" as const, ...ranking };
      const [[stored, score]] = await new SeracVectorStore(undefined, options).similaritySearchWithScore("full disk");
      const [passage] = await new SeracRetriever(options).invoke("full disk");
      expect(stored).toEqual(NOTES[0]);
      expect(passage).toMatchObject({ ...NOTES[0], metadata: { relevanceScore: expect.closeTo(score, 5) } });
      expect(passage.metadata).toMatchObject(NOTES[0].metadata);
    }
  });

  it("searches with the caller's embeddings, or by keywords if there are none for the index", async () => {
    const [place, embeddings] = [backend.newIndex(), hashEmbeddings()];
    await SeracVectorStore.fromDocuments(NOTES, embeddings, place);
    for (const mode of [undefined, "vector"] as const) {
      const found = await new SeracRetriever({ ...place, embeddings, mode }).invoke("mail lands in spam");
      expect(found).toMatchObject([{ id: "mail", metadata: { similarity: expect.closeTo(1) } }, { id: "disk" }]);
    }
    expect(await new SeracRetriever(place).invoke("spam")).toMatchObject([{ id: "mail" }]);
  });

  it("says that its index is missing, since it would never make one", async () => {
    await expect(new SeracRetriever(backend.newIndex()).invoke("a")).rejects.toMatchObject({ code: "not_found" });
  });

  type Fields = BaseRetrieverInput & { filter?: string };
  const storeOn = (serac: Serac) => new SeracVectorStore(undefined, { ...notes, serac });
  describe.each([
    ["SeracRetriever", (serac: Serac, fields?: Fields) => new SeracRetriever({ ...notes, serac, k: 1, ...fields })],
    ["asRetriever", (serac: Serac, fields?: Fields) => storeOn(serac).asRetriever({ k: 1, ...fields })],
    ["MMR", (serac: Serac, fields?: Fields) => storeOn(serac).asRetriever({ k: 1, searchType: "mmr", ...fields })],
  ])("%s", (_, retrieverOn) => {
    const chainOn = (serac: Serac) =>
      RunnableSequence.from([
        {
          context: retrieverOn(serac).pipe((found: DocumentInterface[]) => found[0].pageContent),
          question: new RunnablePassthrough(),
        },
        ChatPromptTemplate.fromTemplate("Given <{context}>: {question}"),
        // It echoes its prompt.
        new FakeChatModel({}),
        new StringOutputParser(),
      ]);

    it("works in a chain, also in batches and streams", async () => {
      const chain = chainOn(notes.serac);
      const expected = ["Given <the disk is full>: full disk", "Given <mail lands in spam>: spam mail"];
      expect(await chain.batch(["full disk", "spam mail"])).toEqual(expected);
      const events = [];
      for await (const { event, data } of chain.streamEvents("full disk", { version: "v2" }))
        if (event === "on_retriever_end") events.push(data.output);
      expect(events).toMatchObject([[{ id: "disk" }]]);
    });

    it("tells its own callbacks and a call's of its start, its end and its failure", async () => {
      const listener = () => ({
        handleRetrieverStart: vi.fn(),
        handleRetrieverEnd: vi.fn(),
        handleRetrieverError: vi.fn(),
        awaitHandlers: true,
      });
      const [own, ofCall] = [listener(), listener()];
      const retriever = retrieverOn(notes.serac, { callbacks: [own], tags: ["mine"] });
      const found = await retriever.invoke("full disk", { callbacks: [ofCall] });
      for (const { handleRetrieverStart, handleRetrieverEnd } of [own, ofCall]) {
        expect(handleRetrieverStart).toHaveBeenCalledOnce();
        expect(handleRetrieverStart.mock.calls[0]).toEqual(
          expect.arrayContaining(["full disk", expect.arrayContaining(["mine"])]),
        );
        expect(handleRetrieverEnd.mock.calls.map(([documents]) => documents)).toEqual([found]);
      }
      await expect(retrieverOn(notes.serac, { callbacks: [own], filter: "team =" }).invoke("a")).rejects.toThrow();
      expect(own.handleRetrieverError.mock.calls).toMatchObject([{ 0: { code: "invalid" } }]);
    });

    it("hands a chain's signal to the request, and to no other call's", async () => {
      const stop = new AbortController();
      const left = once(stop.signal, "abort");
      const aborted = new Map<string | undefined, boolean | undefined>();
      const watched = <Request extends { text?: string }, Reply>(method: (request: Request) => Promise<Reply>) =>
        async function (request: Request, { signal }: { signal?: AbortSignal } = {}) {
          if (request.text === "spam mail") stop.abort(new Error("the user left"));
          await left;
          aborted.set(request.text, signal?.aborted);
          return method(request);
        };
      const { serac } = notes;
      const chain = chainOn({ ...serac, query: watched(serac.query), retrieve: watched(serac.retrieve) });
      const calls = [chain.invoke("spam mail", { signal: stop.signal }), chain.invoke("full disk")];
      expect(await Promise.allSettled(calls)).toMatchObject([{ reason: stop.signal.reason }, { status: "fulfilled" }]);
      expect(Object.fromEntries(aborted)).toStrictEqual({ "spam mail": true, "full disk": undefined });
    });
  });
});
