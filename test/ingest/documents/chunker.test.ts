import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type Random, randomBelow, seededRandom } from "../../../src/base/random.js";
import { chunkDocument } from "../../../src/ingest/documents/chunker.js";
import type { Block, Chunk, Chunking, DocumentText } from "../../../src/ingest/documents/document.js";
import type { TokenCounter } from "../../../src/models/token-counter.js";

interface Draft extends Partial<Omit<Block, "start" | "end">> {
  readonly text: string;
  readonly before?: string;
}

function documentOf(drafts: readonly (Draft | string)[]): DocumentText {
  let whole = "";
  const blocks = drafts.map((draft): Block => {
    const { text, before = whole && "\n\n", ...rest }: Draft = typeof draft === "string" ? { text: draft } : draft;
    whole += before + text;
    return { kind: "prose", ...rest, start: whole.length - text.length, end: whole.length };
  });
  return { format: "text", text: whole, blocks };
}

const heading = (title: string, level = 1): Draft => ({ kind: "heading", text: title, title, level });
const words: TokenCounter = (text) => text.match(/\S+/g)?.length ?? 0;
const bytes: TokenCounter = (text) => Buffer.byteLength(text);

function textsOf(drafts: readonly (Draft | string)[], chunkSize: number, chunkOverlap = 0): string[] {
  return chunkDocument(documentOf(drafts), words, { chunkSize, chunkOverlap }).map(({ text }) => text);
}

function sentence(random: Random, length = 5 + randomBelow(random, 25)): string {
  return `The${Array.from({ length: length - 1 }, () => ` w${randomBelow(random, 5000)}x`).join("")}.`;
}

function sentences(random: Random, count: number, length?: number): string[] {
  return Array.from({ length: count }, () => sentence(random, length));
}

function brokenPromises(document: DocumentText, count: TokenCounter, chunking: Chunking, chunks: Chunk[]): string[] {
  const { text, blocks } = document;
  const broken = new Set<string>();
  const promise = (what: string, kept: boolean): unknown => kept || broken.add(what);
  const covered = new Uint8Array(text.length);
  for (const [position, chunk] of chunks.entries()) {
    const { start, end } = chunk;
    covered.fill(1, start, end);
    promise("tokens", count(chunk.text) <= chunking.chunkSize);
    promise("characters", chunk.text.length < 32 * chunking.chunkSize);
    promise("offsets", chunk.text === text.slice(start, end));
    promise("trimmed", chunk.text !== "" && chunk.text === chunk.text.trim());
    promise("whole characters", !/\p{Surrogate}/u.test(chunk.text));
    const within = blocks.filter((block) => text.slice(Math.max(start, block.start), Math.min(end, block.end)).trim());
    promise("one page", within.length > 0 && within.every(({ page }) => page === chunk.page));
    promise("headings first", !/x.*h/.test(within.map(({ kind }) => (kind === "heading" ? "h" : "x")).join("")));
    const previous = chunks[position - 1];
    if (!previous) continue;
    promise("order", start > previous.start && end > previous.end);
    if (start >= previous.end) continue;
    promise("overlap", count(text.slice(start, previous.end)) <= chunking.chunkOverlap);
    promise("overlap without headings", !within.some(({ kind }) => kind === "heading"));
  }
  for (const { start, end } of blocks) {
    for (let at = start; at < end; at++) promise("coverage", covered[at] === 1 || /\s/.test(text[at]!));
  }
  return [...broken];
}

describe("whatever the document", () => {
  const bit = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.constantFrom("cat ", "Dog ", "a", ". ", "! ", "\n", "\r\n", "\n\n", " ", "。", "語", "😀"),
    },
    { weight: 2, arbitrary: fc.string({ unit: "binary", maxLength: 6 }) },
    {
      weight: 1,
      arbitrary: fc
        .tuple(fc.constantFrom("x", " ", "😀", "e\u0301", "\u0301", "Go. ", "no ", "\0"), fc.nat(400))
        .map(([text, times]) => text.repeat(times)),
    },
  );
  const draft = fc.record({
    kind: fc.constantFrom("prose", "prose", "lines", "heading"),
    text: fc.array(bit, { maxLength: 30, size: "max" }).map((bits) => bits.join("")),
    before: fc.constantFrom("\n\n", "\n", "", "\n---\n", " ".repeat(30), " ".repeat(700), "left out ".repeat(20)),
    level: fc.integer({ min: 1, max: 6 }),
    page: fc.constantFrom(1, 1, 1, 1, 2),
  });
  const chunkings = fc.record({ chunkSize: fc.integer({ min: 4, max: 80 }), chunkOverlap: fc.nat(30) });

  it.each<[string, TokenCounter]>([
    ["words", words],
    ["bytes", bytes],
    ["nothing", () => 0],
    ["more in a whole than in its parts", (text) => Math.ceil(text.length ** 1.5 / 8)],
    ["less after a blank", (text) => (/^\s/.test(text) ? 1 : text.length)],
    ["erratically", (text) => (text.length <= 2 ? 1 : Math.floor(seededRandom(text.length)() * text.length))],
  ])("chunks keep their promises with a tokenizer that counts %s", (_, count) => {
    const property = fc.property(fc.array(draft, { maxLength: 8 }), chunkings, (drafts, chunking) => {
      const document = documentOf(drafts);
      expect(brokenPromises(document, count, chunking, chunkDocument(document, count, chunking))).toEqual([]);
    });
    fc.assert(property, { seed: 5, numRuns: 150 });
  });

  it("a character that no chunk can hold is refused, not dropped", () => {
    expect(() => chunkDocument(documentOf(["a😀"]), bytes, { chunkSize: 3, chunkOverlap: 0 })).toThrow(
      /chunkSize of 3/,
    );
  });
});

describe("where chunks are cut", () => {
  it("between paragraphs rather than inside them", () => {
    const random = seededRandom(1);
    const paragraphs = Array.from({ length: 20 }, () => sentences(random, 4, 10).join(" "));
    expect(textsOf(paragraphs, 45)).toEqual(paragraphs);
  });

  it("between sentences, even if they are wrapped over lines and far into a paragraph", () => {
    const text = sentences(seededRandom(2), 400)
      .join(" ")
      .replace(/(.{60}\S*) /g, "$1\n");
    const texts = textsOf([text], 64);
    expect(texts.length).toBeGreaterThan(100);
    expect(texts.filter((chunk) => !/^The\s[^]*\.$/.test(chunk))).toEqual([]);
  });

  it("between lines in code, whatever its full stops", () => {
    const lines = Array.from({ length: 60 }, (_, line) => `line ${line} says. This and. That;`);
    const texts = textsOf([{ kind: "lines", text: lines.join("\n") }], 20);
    expect(texts.flatMap((text) => text.split("\n"))).toEqual(lines);
  });

  it("between words in a sentence that is too long", () => {
    const long = sentence(seededRandom(3), 500);
    expect(textsOf([long], 30).join(" ")).toBe(long);
  });

  it("not between a letter and its accent", () => {
    const random = seededRandom(4);
    const word = Array.from({ length: 3000 }, () => `${"aeiou"[randomBelow(random, 5)]}\u0301`).join("");
    const chunks = chunkDocument(documentOf([word]), bytes, { chunkSize: 200, chunkOverlap: 0 });
    expect(chunks.length).toBeGreaterThan(40);
    expect(chunks.filter(({ text }) => text.startsWith("\u0301"))).toEqual([]);
  });

  it("around long stretches that the reader left out", () => {
    expect(textsOf(["One.", { before: " comment".repeat(20), text: "Two." }], 100)).toEqual(["One.", "Two."]);
  });
});

describe("headings and pages", () => {
  const chunking = { chunkSize: 20, chunkOverlap: 5 };

  it("give each chunk its place", () => {
    const drafts = [
      { text: "Preface.", page: 1 },
      { ...heading("Guide"), page: 1 },
      { ...heading("Install", 3), page: 1 },
      { text: "Run it.", page: 1 },
      { text: "Wait.", page: 2 },
      { ...heading("Use", 2), page: 2 },
      { text: "Ask.", page: 2 },
      { ...heading("Index"), page: 2 },
    ];
    const chunks = chunkDocument(documentOf(drafts), words, chunking);
    expect(chunks.map(({ text, page, heading }) => [text, page, heading])).toEqual([
      ["Preface.", 1, undefined],
      ["Guide\n\nInstall\n\nRun it.", 1, "Guide > Install"],
      ["Wait.", 2, "Guide > Install"],
      ["Use\n\nAsk.", 2, "Guide > Use"],
      ["Index", 2, "Index"],
    ]);
  });

  it.each([10, 17, 18, 20, 21, 200])("stay with a first sentence of %i words", (length) => {
    const body = sentences(seededRandom(length), 3, length).join(" ");
    expect(textsOf([heading("Top"), heading("Two words", 2), body], 20, 5)[0]).toMatch(/^Top\n\nTwo words\n\nThe/);
  });

  it("stay with text that has no blanks", () => {
    const document = documentOf([heading("A heading"), "語".repeat(33)]);
    expect(chunkDocument(document, bytes, { chunkSize: 100, chunkOverlap: 0 })[0]!.text).toMatch(/^A heading\n\n語/);
  });

  it("make a path of bounded length that ends in the nearest heading", () => {
    const outer = [1, 2, 3, 4, 5].map((level) => heading("😀".repeat(500), level));
    const path = chunkDocument(documentOf([...outer, heading("Near", 6), "Text."]), words, chunking).at(-1)!.heading!;
    expect(path).toMatch(/^(😀+… > )+Near$/u);
    expect(path.length).toBeLessThanOrEqual(400);
  });
});

describe("overlap", () => {
  function overlaps(text: string, chunkOverlap: number): string[] {
    const chunks = chunkDocument(documentOf([text]), words, { chunkSize: 60, chunkOverlap });
    return chunks.slice(1).map(({ start }, position) => text.slice(start, chunks[position]!.end));
  }

  it("is as many whole sentences as fit", () => {
    const found = overlaps(sentences(seededRandom(5), 100, 6).join(" "), 15);
    expect(new Set(found.map((text) => text.replace(/ w\d+x/g, "")))).toEqual(new Set(["The. The."]));
  });

  it("is the last words if no sentence fits", () => {
    const found = overlaps(sentences(seededRandom(6), 100, 20).join(" "), 8);
    expect(found.length).toBeGreaterThan(30);
    expect(found.filter((text) => !/^(w\d+x ){4,7}w\d+x\.$/.test(text))).toEqual([]);
  });
});

describe("a long text without headings", () => {
  const chunking = { chunkSize: 128, chunkOverlap: 16 };
  const shapes: [string, (all: string[]) => (Draft | string)[]][] = [
    ["paragraphs", (all) => all.join(" ").split(/(?<=[0-2]x\.) /)],
    ["one paragraph", (all) => [all.join(" ")]],
    ["lines", (all) => [{ kind: "lines", text: all.join("\n") }]],
    ["one sentence", (all) => [all.join(" ").replaceAll(".", "")]],
  ];

  it.each(shapes)("of %s fills its chunks, is tokenized about twice, and changes only near an edit", (_, shape) => {
    const random = seededRandom(7);
    const original = sentences(random, 1500);
    const document = documentOf(shape(original));
    let tokenized = 0;
    const chunks = chunkDocument(document, (text) => ((tokenized += text.length), words(text)), chunking);
    expect(brokenPromises(document, words, chunking, chunks)).toEqual([]);
    expect(chunks.reduce((sum, { text }) => sum + words(text), 0) / chunks.length).toBeGreaterThan(0.7 * 128);
    expect(tokenized / document.text.length).toBeLessThan(2.6);

    const known = new Set(chunks.map(({ text }) => text));
    const changed = [0, 1, 150, 400, 700, 900, 1200, 1499].map((position, edit) => {
      const edited = original.toSpliced(position, edit % 2, ...sentences(random, edit % 2 ? 0 : 2));
      return chunkDocument(documentOf(shape(edited)), words, chunking).filter(({ text }) => !known.has(text)).length;
    });
    expect(changed.reduce((sum, count) => sum + count) / changed.length).toBeLessThan(4);
    expect(Math.max(...changed)).toBeLessThan(10);
  });
});

describe("an awkward text", () => {
  const LENGTH = 200_000;

  it.each([
    ["one word", "x".repeat(LENGTH)],
    ["blanks", `a${" ".repeat(LENGTH)}b`],
    ["line breaks", `a${"\n".repeat(LENGTH)}b`],
    ["full stops", ".".repeat(LENGTH)],
    ["tiny sentences", "A! ".repeat(LENGTH / 3)],
    ["accents", `a${"\u0301".repeat(LENGTH)}`],
  ])("of %s is tokenized a few times at most", (_, text) => {
    const [document, chunking] = [documentOf([text]), { chunkSize: 256, chunkOverlap: 32 }];
    let tokenized = 0;
    const chunks = chunkDocument(document, (part) => ((tokenized += part.length), words(part)), chunking);
    expect(brokenPromises(document, words, chunking, chunks)).toEqual([]);
    expect(tokenized).toBeLessThan(3 * LENGTH);
  });

  it("is left unread once it has too many chunks", () => {
    let tokenized = 0;
    const count: TokenCounter = (text) => ((tokenized += text.length), words(text));
    const chunks = chunkDocument(documentOf(["word ".repeat(LENGTH)]), count, { chunkSize: 10, chunkOverlap: 0 }, 50);
    expect(chunks).toHaveLength(51);
    expect(tokenized).toBeLessThan(LENGTH / 10);
  });
});
