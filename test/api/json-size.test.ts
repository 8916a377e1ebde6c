import fc from "fast-check";
import { expect, it } from "vitest";
import { checkParsedSize, MAX_DIGITS, MAX_JSON_DEPTH, MAX_PARSED_BYTES, rowWeigher } from "../../src/api/json-size.js";
import { EACH, VectorJson } from "../../src/api/vector-json.js";
import { MIB } from "../../src/base/bytes.js";
import { parseJson } from "../../src/base/json.js";
import { LIMITS } from "../../src/vectors/limits.js";

const listOf = (count: number, item: (at: number) => string) =>
  `[${Array.from({ length: count }, (_, at) => item(at))}]`;
const namesOf = (count: number, name: (at: number) => string) =>
  `{${Array.from({ length: count }, (_, at) => `"${name(at)}":1`)}}`;

it("takes JSON at the limits of depth and digits, and none past them", () => {
  const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(checkParsedSize(nested(MAX_JSON_DEPTH), "other")).toBeGreaterThan(0);
  expect(() => checkParsedSize(nested(MAX_JSON_DEPTH + 1), "bulk")).toThrow(`${MAX_JSON_DEPTH} levels`);
  expect(checkParsedSize(`[0.${"1".repeat(MAX_DIGITS)}]`, "other")).toBeGreaterThan(0);
  expect(() => checkParsedSize(`[${"1".repeat(MAX_DIGITS + 1)}]`, "bulk")).toThrow(`${MAX_DIGITS} digits`);
});

it.each([
  ["objects", listOf(70_000, () => "{}")],
  ["distinct names", listOf(100, (row) => namesOf(100, (at) => `f${row}_${at}`))],
  ["the same names in other orders", listOf(100, (row) => namesOf(100, (at) => `f${(row + at) % 100}`))],
  ["numbers", listOf(110_000, () => "0")],
  ["text", JSON.stringify(["x".repeat(4 * MIB)])],
])("refuses too many %s, but for a body of rows", (_, json) => {
  expect(() => checkParsedSize(json, "other")).toThrow(`${MAX_PARSED_BYTES.other} bytes`);
  expect(checkParsedSize(json, "bulk")).toBeLessThan(MAX_PARSED_BYTES.bulk);
});

it("counts a name once however many rows have it, and no bracket within a string", () => {
  expect(
    checkParsedSize(
      listOf(1000, () => namesOf(100, (at) => `f${at}`)),
      "bulk",
    ),
  ).toBeLessThan(4 * MIB);
  expect(checkParsedSize(JSON.stringify(['\\"' + "[{,".repeat(1000)]), "bulk")).toBeLessThan(200);
});

it("has room for the most values of metadata that a write may hold", () => {
  const values = "0,".repeat(LIMITS.metadataValuesPerWrite / LIMITS.rowsPerWrite - 2);
  const rows = listOf(
    LIMITS.rowsPerWrite,
    (at) => `{"key":"k${at}","vector":"lifted out","metadata":{"a":[${values}0]}}`,
  );
  expect(checkParsedSize(`{"rows":${rows}}`, "bulk")).toBeGreaterThan(0.9 * MAX_PARSED_BYTES.bulk);
});

it("has room for a commit that removes 50,000 snapshots", () => {
  expect(
    checkParsedSize(
      listOf(50_000, () => "9223372036854775807"),
      "other",
    ),
  ).toBeLessThan(MAX_PARSED_BYTES.other);
});

it("weighs rows one by one as it weighs their body", () => {
  const rows = Array.from({ length: 1000 }, (_, at) => `{"id":${at}.5,"name":"n${at % 50}","f${at % 7}":[]}`);
  const weigh = rowWeigher();
  expect(rows.reduce((sum, row) => sum + weigh(row), 128)).toBe(checkParsedSize(`[${rows}]`, "bulk"));
});

it("parseJson takes what JSON.parse takes, after any change near a big integer", () => {
  const json = '{"a":[12345678901234567890,-12345678901234567890],"b":12345678901234567890}';
  const outcome = (parse: (text: string) => unknown, text: string) => {
    try {
      return JSON.stringify(parse(text), (_, item: unknown) => (typeof item === "bigint" ? Number(item) : item));
    } catch (error) {
      return String(error);
    }
  };
  const changes = fc.tuple(fc.nat(json.length), fc.nat(6), fc.constantFrom("", ...'"\\:,[]{}-+.e0 '));
  const property = fc.property(changes, ([at, removed, stray]) => {
    const text = json.slice(0, at) + stray + json.slice(at + removed);
    expect(outcome(parseJson, text)).toBe(outcome(JSON.parse, text));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(() => parseJson("{12345678901234567890 :1}")).toThrow(SyntaxError);
});

it("a large body of vectors that is not JSON is refused with its own position, and is not parsed twice", async () => {
  const row = `{"vector":${listOf(4000, () => "0.12345678")}},`;
  const body = `{"rows":[${row.repeat(100)}{"key" 1}]}`;
  await expect(new VectorJson("rows", EACH, "vector").parse(Buffer.from(body))).rejects.toThrow(
    new RegExp(`at position ${body.length - 4}$`),
  );
});
