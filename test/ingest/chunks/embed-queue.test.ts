import { describe, expect, it } from "vitest";
import { refuse } from "../../../src/base/errors.js";
import { EmbedQueue } from "../../../src/ingest/chunks/embed-queue.js";
import { StandInEmbedder, standInVector } from "../../support/stand-ins.js";

function setUp() {
  const embedder = Object.assign(new StandInEmbedder("m", 4), { parallelCalls: 1 });
  const inner = new EmbedQueue(embedder);
  const embed = (texts: string[], signal?: AbortSignal) =>
    inner.embed(
      texts.map((text) => ({ text, tokens: text.length })),
      signal,
    );
  return { embedder, queue: { embed } };
}

const numbered = (name: string, count: number) => Array.from({ length: count }, (_, i) => `${name} ${i}`);

describe("the embedding queue", () => {
  it("batches a document's texts by length, and returns the vectors in the texts' order", async () => {
    const { embedder, queue } = setUp();
    const texts = [5, 80, 3, 70, 1, 60, 7, 90].map((length) => "x".repeat(length));
    expect(await queue.embed(texts)).toEqual(texts.map((text) => standInVector("m", 4, text)));
    expect(embedder.calls.map((call) => call.map(({ length }) => length).sort())).toEqual([
      [1, 3, 5, 7],
      [60, 70, 80, 90],
    ]);
  });

  it("fills a batch from several small documents", async () => {
    const { embedder, queue } = setUp();
    await Promise.all(numbered("one", 9).map((text) => queue.embed([text])));
    expect(embedder.calls.map(({ length }) => length)).toEqual([1, 4, 4]);
  });

  it("takes texts of one length from different documents", async () => {
    const { embedder, queue } = setUp();
    const documents = Array.from("abcd", (letter) => [20, 100, 200].map((length) => letter.repeat(length)));
    await Promise.all([["first"], ...documents].map((texts) => queue.embed(texts)));
    expect(embedder.calls.slice(1).map((call) => call.map(({ length }) => length))).toEqual(
      [20, 100, 200].map((length) => Array(4).fill(length)),
    );
  });

  it("lets a small document pass a large one", async () => {
    const { embedder, queue } = setUp();
    const large = queue.embed(numbered("large", 400));
    await queue.embed(["small"]);
    expect(embedder.calls.length).toBeLessThanOrEqual(3);
    await large;
  });

  it("finishes a large document while small ones keep coming", async () => {
    const { embedder, queue } = setUp();
    let isDone = false;
    void queue.embed(numbered("large", 40)).then(() => (isDone = true));
    const feed = async () => {
      while (!isDone && embedder.calls.length < 1000) await queue.embed(["small"]);
    };
    await Promise.all(Array.from({ length: 20 }, feed));
    expect(embedder.calls.length).toBeLessThan(100);
  });

  it("fails only the document whose text the model refuses", async () => {
    const { embedder, queue } = setUp();
    embedder.before = (texts) => texts.includes("bad") && refuse("it will not take that");
    const results = await Promise.allSettled(["first", "good", "bad", "fine"].map((text) => queue.embed([text])));
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "fulfilled", "rejected", "fulfilled"]);
  });

  it("embeds no more of a document that is abandoned", async () => {
    const { embedder, queue } = setUp();
    const abort = new AbortController();
    const abandoned = queue.embed(numbered("large", 400), abort.signal);
    abort.abort();
    await expect(abandoned).rejects.toThrow();
    await queue.embed(["next"]);
    expect(embedder.calls.flat()).toHaveLength(5);
  });
});
