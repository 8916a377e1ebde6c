import fc from "fast-check";
import stringWidth from "string-width";
import { expect, it } from "vitest";
import { formatHits } from "../../src/cli/format-hits.js";
import type { QueryHit } from "../../src/engine/operations.js";

const hit = (key: string, text: string, metadata = {}): QueryHit => ({ key, text, metadata: { text, ...metadata } });
const lines = (...rows: string[]) => `${rows.join("\n")}\n`;

it("lines up wide characters, accents and numbers, and leaves out the fields that repeat the key or the text", () => {
  const hits = [
    { ...hit("a", "接続が切れた", { id: "a", n: 5 }), score: 12.5, distance: 0.25 },
    { ...hit("b", "cafe\u0301 👩‍👩‍👧", { id: "b", n: 2n ** 63n }), score: 1, distance: 1234567.5 },
  ];
  expect(formatHits(hits, 120).text).toBe(
    lines(
      "#  key    score  distance  text                            n",
      "-  ---  -------  --------  ------------  -------------------",
      "1  a    12.5000    0.2500  接続が切れた                    5",
      "2  b     1.0000   1234568  cafe\u0301 👩‍👩‍👧       9223372036854775808",
    ),
  );
});

it("wraps a long text at its spaces, and cuts it after four lines", () => {
  expect(formatHits([hit("a", "one two\nthree four five six seven eight nine ten eleven")], 20).text).toBe(
    lines(
      "#  key  text",
      "-  ---  ------------",
      "1  a    one two",
      "        three four",
      "        five six",
      "        seven eight…",
    ),
  );
});

it("names the fields that it has no room for, and shows every field that is selected", () => {
  const hits = [hit("a", "word ".repeat(20), { long: "x".repeat(30), n: 1, ["__proto__"]: "p" })];
  expect(formatHits(hits, 70).leftOut).toEqual(["long"]);
  const { text, leftOut } = formatHits(hits, 70, ["__proto__", "constructor", "long"]);
  expect([text.split("\n")[0].split(/ +/), leftOut]).toEqual([
    ["#", "key", "text", "__proto__", "constructor", "long"],
    [],
  ]);
  expect(text).toMatch(/ p {20,}x+\n/);
});

it("lets no stored text outrun the width, control the terminal or pose as another hit", () => {
  const nasty = fc.constantFrom(
    "\x1b]0;title\x07",
    "\u009b2J",
    "\u202e",
    "\r\n2  fake",
    "\ud83d",
    "界",
    "😀",
    " ",
    "word",
  );
  const text = fc
    .array(fc.oneof(nasty, fc.string({ unit: "grapheme" })), { maxLength: 30 })
    .map((parts) => parts.join(""));
  const property = fc.property(text, text, text, fc.integer({ min: 30, max: 200 }), (key, body, field, width) => {
    const table = formatHits([hit(key, body, { [field]: [key] })], width, [field])
      .text.trimEnd()
      .split("\n");
    expect(table.filter((line) => stringWidth(line) > width || /[\p{Cc}\p{Cs}\u202e]/u.test(line))).toEqual([]);
    expect(table.flatMap((line) => line.match(/^\S/) ?? [])).toEqual(["#", "-", "1"]);
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});
