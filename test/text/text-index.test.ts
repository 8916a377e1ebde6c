import { describe, expect, it } from "vitest";
import { checksum } from "../../src/base/bytes.js";
import { Pacer } from "../../src/base/pacer.js";
import { scoreText } from "../../src/text/bm25.js";
import { LANGUAGES } from "../../src/text/language.js";
import { type CheckedRange, TEXT_FORMAT_VERSION } from "../../src/text/text-format.js";
import { TextIndex } from "../../src/text/text-index.js";
import { builderOf, byPosition, openByRange } from "./text-sources.js";

const texts = Array.from({ length: 20_000 }, (_, row) => `common group${row % 50} only${row}`);
const built = builderOf(texts).finish();
const noRead = () => Promise.reject(new Error("the store is down"));

describe("a text index that is read by range", () => {
  async function roundsFor(query: string) {
    const rounds: (readonly CheckedRange[])[] = [];
    await scoreText(query, "english", [{ index: openByRange(built, rounds), live: undefined }]);
    return rounds;
  }

  it("answers a query of many terms in two rounds", async () => {
    const rounds = await roundsFor("common group1 group2 only7 only8 absent");
    expect(rounds).toHaveLength(2);
    expect(rounds[1]).toHaveLength(3);
  });

  it("finds a rare term with one small read", async () => {
    const ranges = (await roundsFor("only7")).flat();
    expect(ranges).toHaveLength(1);
    expect(ranges[0]!.length).toBeLessThan(4096);
  });

  it("finds each of its terms, in whichever block", async () => {
    const sources = [{ index: openByRange(built), live: undefined }];
    for (let first = 0; first < texts.length; first += 500) {
      const rows = Array.from({ length: 500 }, (_, i) => first + i);
      const scores = await scoreText(rows.map((row) => `only${row}`).join(" "), "english", sources);
      expect(scores.top(2000, [], byPosition).map(({ row }) => row)).toEqual(rows);
    }
  });

  it("holds only its head in memory", () => {
    expect(openByRange(built).memoryBytes).toBeLessThan(5 * texts.length);
    expect(TextIndex.inMemory(built).memoryBytes).toBeGreaterThanOrEqual(built.bytes.length);
  });

  it("fails the query when a read fails", async () => {
    const index = TextIndex.open(built.bytes.subarray(0, built.headBytes), noRead, "segments/a");
    const sources = Array.from({ length: 300 }, () => ({ index, live: undefined }));
    await expect(scoreText(texts.slice(0, 900).join(" "), "english", sources)).rejects.toThrow("the store is down");
  });

  it("refuses another format version by name", () => {
    const head = built.bytes.slice(0, built.headBytes);
    head[0] = 99;
    expect(() => TextIndex.open(head, noRead, "segments/a")).toThrow(
      `"segments/a" has format version 99; this release reads version ${TEXT_FORMAT_VERSION}`,
    );
  });

  it.each([3, 100])("calls a head that is cut to %i bytes corrupt", (length) => {
    expect(() => TextIndex.open(built.bytes.slice(0, length), noRead, "segments/a")).toThrow(
      expect.objectContaining({ code: "corrupt", objectKey: "segments/a" }),
    );
  });
});

describe("building", () => {
  it("gives the same bytes when paced, and lets other work run", async () => {
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    const paced = await builderOf(texts).finishPaced(new Pacer());
    expect(hasTurned).toBe(true);
    expect([paced.headBytes, checksum(paced.bytes)]).toEqual([built.headBytes, checksum(built.bytes)]);
  });

  it("refuses a row that is out of order, past the end, or after the finish", () => {
    const builder = builderOf([undefined, "b", undefined]);
    for (const row of [0, 1, 3]) expect(() => builder.add(row, "a")).toThrow("ascending");
    builder.finish();
    expect(() => builder.add(2, "a")).toThrow("ascending");
  });

  it("changes neither analysis nor layout without a new format version", () => {
    const sample = [
      "The user's generously sized cafés: net::ERR_CONN_RESET in getUsersById at 10.0.0.1 (C++)",
      "mangées Häusern informações canciones abbandonata lichamelijke 東京都 ข้าว किताब",
      "again",
    ];
    const rows = Array.from({ length: 120 }, (_, row) => sample[row % sample.length]);
    const bytes = Buffer.concat(LANGUAGES.map((language) => builderOf(rows, language).finish().bytes));
    expect({ version: TEXT_FORMAT_VERSION, checksum: checksum(bytes) }).toEqual({ version: 1, checksum: 2055254728 });
  });
});
