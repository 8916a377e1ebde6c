import { describe, expect, it } from "vitest";
import { type Random, randomBelow, seededRandom } from "../../src/base/random.js";
import { scoreText, type TextMatch } from "../../src/text/bm25.js";
import { TextIndex } from "../../src/text/text-index.js";
import { builderOf, byPosition, openByRange, score, type Texts } from "./text-sources.js";

/** The textbook's BM25, over words parted by spaces. */
function plainBm25(query: string, texts: Texts): number[] {
  const rows = texts.map((text) => (text ? text.split(" ") : []));
  const documentCount = rows.filter((words) => words.length > 0).length;
  const meanLength = rows.flat().length / documentCount;
  const scores = rows.map(() => 0);
  for (const wanted of query.split(" ")) {
    const counts = rows.map((words) => words.filter((word) => word === wanted).length);
    const frequency = counts.filter((count) => count > 0).length;
    const idf = Math.log(1 + (documentCount - frequency + 0.5) / (frequency + 0.5));
    counts.forEach((count, row) => {
      if (count > 0) scores[row]! += (idf * count) / (count + 1.2 * (0.25 + (0.75 * rows[row]!.length) / meanLength));
    });
  }
  return scores;
}

function bitmapOf(flags: readonly boolean[]): Uint32Array {
  const bitmap = new Uint32Array(Math.ceil(flags.length / 32));
  flags.forEach((flag, row) => (bitmap[row >> 5]! |= Number(flag) << row));
  return bitmap;
}

function randomWords(random: Random, most: number, joiners = [" "]): string {
  const word = () => `${Math.floor(2000 ** random())}w`; // No such word is a code, which would weigh more.
  let text = word();
  for (let left = randomBelow(random, most); left > 0; left--) {
    text += joiners[randomBelow(random, joiners.length)] + word();
  }
  return text;
}

/** Cuts the texts into sources of both kinds, and deletes some rows. */
function splitAndDelete(random: Random, texts: Texts) {
  const cuts = Array.from({ length: randomBelow(random, 6) }, () => randomBelow(random, texts.length));
  const starts = [0, ...cuts.sort((a, b) => a - b)];
  const sources = starts.map((start, i) => {
    const own = texts.slice(start, starts[i + 1]);
    const built = builderOf(own).finish();
    const deadShare = [0, 0, 0.05, 0.5, 1][randomBelow(random, 5)]!;
    const isLive = own.map(() => random() >= deadShare);
    const index = random() < 0.5 ? TextIndex.inMemory(built) : openByRange(built);
    return { index, isLive, live: deadShare === 0 && random() < 0.5 ? undefined : bitmapOf(isLive) };
  });
  const places = sources.flatMap(({ isLive }, source) => isLive.map((_, row) => ({ source, row })));
  const liveTexts = places.map(({ source, row }, i) => (sources[source]!.isLive[row] ? texts[i] : undefined));
  return { sources, places, liveTexts };
}

describe("scores", () => {
  it.each(Array.from({ length: 24 }, (_, seed) => seed))(
    "are plain BM25 over the live rows (seed %i)",
    async (seed) => {
      const random = seededRandom(seed);
      const texts = Array.from({ length: seed % 6 === 0 ? 9000 : 1 + randomBelow(random, 200) }, () => {
        const kind = random();
        if (kind < 0.1) return kind < 0.05 ? undefined : "";
        return kind < 0.11 ? "w1 ".repeat(200).trim() : randomWords(random, 20);
      });
      const { sources, places, liveTexts } = splitAndDelete(random, texts);

      for (let round = 0; round < 4; round++) {
        const query = randomWords(random, 6) + (round < 2 ? " w1" : "");
        const scores = await scoreText(query, "english", sources);
        const matches = places.map((place) => ({ ...place, score: scores.scoreOf(place.source, place.row) }));
        const expected = plainBm25(query, liveTexts);
        expect(matches.filter(({ score }, i) => !(Math.abs(score - expected[i]!) < 1e-9))).toEqual([]);

        const passes = sources.map(({ isLive }) => (random() < 0.3 ? undefined : isLive.map(() => random() < 0.5)));
        const ranked = matches
          .filter(({ source, row, score }) => score > 0 && (passes[source]?.[row] ?? true))
          .sort((a, b) => b.score - a.score || byPosition(b, a));
        const passing = passes.map((flags) => flags && bitmapOf(flags));
        for (const k of [0, 1, 10, 300]) {
          expect(scores.top(k, passing, (a, b) => byPosition(b, a))).toEqual(ranked.slice(0, k));
        }
      }
    },
  );

  it.each([1, 2, 3, 4, 5, 6])("of identifiers do not depend on splits or deleted rows (seed %i)", async (seed) => {
    const random = seededRandom(seed);
    const texts = Array.from({ length: 300 }, () => randomWords(random, 12, [" ", "-", ".", "_", "Get"]));
    const { sources, places, liveTexts } = splitAndDelete(random, texts);
    for (const query of texts.slice(0, 10)) {
      const split = await scoreText(query, "english", sources);
      const whole = await score(query, liveTexts);
      expect(places.map(({ source, row }) => split.scoreOf(source, row))).toEqual(
        places.map((_, row) => whole.scoreOf(0, row)),
      );
    }
  });

  it("come from a thousand sources of one row, with ties in the caller's order", async () => {
    const sources = Array.from({ length: 1000 }, (_, i) => ({
      index: TextIndex.inMemory(builderOf([i === 500 ? "disk full" : "disk slow"]).finish()),
      live: undefined,
    }));
    const lastFirst = (a: TextMatch, b: TextMatch) => b.source - a.source;
    const scores = await scoreText("full disk", "english", sources);
    expect(scores.top(3, [], lastFirst).map(({ source }) => source)).toEqual([500, 999, 998]);
  });

  it("are empty without sources or documents", async () => {
    expect((await scoreText("disk", "english", [])).top(5, [], byPosition)).toEqual([]);
    expect((await score("disk", [])).top(5, [], byPosition)).toEqual([]);
    expect((await score("disk", [undefined, "..."])).top(5, [], byPosition)).toEqual([]);
  });
});

describe("a huge query", () => {
  const words = Array.from({ length: 1025 }, (_, i) => `w${i}`);

  it("keeps its first 1,024 distinct terms and says that it was cut", async () => {
    const cut = await score(words.join(" "), ["w1023", "w1024"]);
    expect([cut.termCount, cut.isCut, cut.scoreOf(0, 0) > 0, cut.scoreOf(0, 1)]).toEqual([1024, true, true, 0]);
    expect((await score(`${words.slice(1).join(" ")} w1`, ["w1"])).isCut).toBe(false);
  });

  it("is searched in part even if it is one compound", async () => {
    const scores = await score(words.join("-"), ["w3"]);
    expect([scores.isCut, scores.scoreOf(0, 0) > 0]).toEqual([true, true]);
  });

  it("lets other work run, and other queries, without changing their scores", async () => {
    const index = TextIndex.inMemory(builderOf(new Array<string>(2500).fill(words.slice(0, 500).join(" "))).finish());
    const ask = (query: string) => scoreText(query, "english", [{ index, live: undefined }]);
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    const alone = await ask(words.join(" "));
    expect(hasTurned).toBe(true);
    const [together] = await Promise.all([ask(words.join(" ")), ask(words.slice(9).join(" "))]);
    expect(together.top(2500, [], byPosition)).toEqual(alone.top(2500, [], byPosition));
  });
});
