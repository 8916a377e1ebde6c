import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readFloatArray } from "../../src/api/float-arrays.js";
import { EACH, VectorJson } from "../../src/api/vector-json.js";
import { parseJson } from "../../src/base/json.js";
import { LIMITS } from "../../src/vectors/limits.js";

const RUNS = { seed: 7, numRuns: 2000 };

const bitsOf = (floats?: Float32Array) => floats && Array.from(new Uint32Array(floats.buffer));
const read = (text: string) => bitsOf(readFloatArray(Buffer.from(text), 1)?.floats);

function reference(text: string) {
  try {
    const values: unknown[] = JSON.parse(text);
    const fits = values.every((value) => typeof value === "number" && Number.isFinite(Math.fround(value)));
    return fits && values.length > 0 ? bitsOf(Float32Array.from(values as number[])) : undefined;
  } catch {
    return undefined;
  }
}

/** The double half way between two floats, where the last digits decide which of them it rounds to. */
const midpoint = fc.integer({ min: 0, max: 0x7f7ffffe }).map((bits) => {
  const [below, above] = new Float32Array(Uint32Array.of(bits, bits + 1).buffer);
  return (below + above) / 2;
});
const numeral = fc.oneof(
  fc.float({ min: -1, max: 1, noNaN: true }).map(String),
  fc.double({ min: -1e39, max: 1e39, noNaN: true }).map(String),
  fc
    .tuple(midpoint, fc.integer({ min: -3, max: 3 }), fc.integer({ min: 7, max: 80 }))
    .map(([value, steps, digits]) => (value * (1 + steps * Number.EPSILON)).toPrecision(digits)),
  fc.stringMatching(/^-?(0|[1-9]\d{0,25})(\.\d{1,30})?([eE][+-]?0{0,2}\d{1,2})?$/),
);
const space = fc.constantFrom("", "", "", " ", "\n\t", "\r\n  ");
const arrayText = fc
  .array(fc.tuple(space, numeral, space), { minLength: 1, maxLength: 8 })
  .map((items) => `[${items.map((parts) => parts.join("")).join()}]`);

describe("an array of floats", () => {
  it("has the very bits that JSON.parse and rounding give", () => {
    fc.assert(
      fc.property(arrayText, (text) => void expect(read(text)).toEqual(reference(text))),
      RUNS,
    );
  });

  it("is declined when JSON.parse refuses it, after any one change", () => {
    const stray = fc.constantFrom("", ...'0159-+.eE, \t\v\0/:x"é');
    fc.assert(
      fc.property(arrayText, fc.nat(), fc.nat(1), stray, (text, place, removed, character) => {
        const at = 1 + (place % (text.length - 1));
        const changed = text.slice(0, at) + character + text.slice(at + removed);
        expect(read(changed)).toEqual(reference(changed));
      }),
      RUNS,
    );
  });

  it.each([
    ...["-0", "-0.0", "0e999999999999", "1e-999999999999", "1e-45", "7e-46", "3.4028235e38", "3.4028236e38"],
    ...["16777217", "16777217.000000001", `0.${"0".repeat(400)}1e401`, `1${"0".repeat(400)}e-400`],
    ...["", "01", "1.", ".5", "-", "+1", "1e", "1e+", "1,", "1 2", "null", '"NaN"', "[1]"],
  ])("agrees with JSON.parse on case %#", (items) => {
    expect(read(`[${items}]`)).toEqual(reference(`[${items}]`));
  });

  it("may be as long as the longest vector, and no longer", () => {
    expect(read(JSON.stringify(Array(LIMITS.dimension).fill(0.5)))).toHaveLength(LIMITS.dimension);
    expect(read(JSON.stringify(Array(LIMITS.dimension + 1).fill(0.5)))).toBeUndefined();
  });
});

describe("a body with vectors", () => {
  const json = new VectorJson("rows", EACH, "vector");
  const parse = (text: string) => json.parse(Buffer.from(text));

  it("has its vectors as floats, and all else exactly", async () => {
    const text = `{"rows": [{"key": "é\uFFFD \\"vector\\":[1]", "vector" : [0.1, -2], "id": 9007199254740993},
      {"key": "vector", "vector": [1e39]}, {"vector":[3]}]}`;
    expect(await parse(text)).toStrictEqual({
      rows: [
        { key: 'é\uFFFD "vector":[1]', vector: Float32Array.of(0.1, -2), id: 9007199254740993n },
        { key: "vector", vector: [1e39] },
        { vector: Float32Array.of(3) },
      ],
    });
  });

  it.each([
    ["metadata has a field of the same name", '{"rows":[{"vector":[1],"metadata":{"vector":[0.1]}}]}'],
    ["a name only ends like it", '{"rows":[{"vector":[1],"a\\"vector":[0.1]}]}'],
    ["a later property replaces it", '{"rows":[{"vector":[1],"vector":"x"}]}'],
    ["the rest is not JSON", '{"rows":[{"vector":[1]},]}'],
  ])("is left to the parser when %s", async (_, text) => {
    expect(await parse(text)).toBeUndefined();
  });

  it("is left to the parser when it is not UTF-8", async () => {
    for (const text of ['{"a":"\xff","rows":[{"vector":[1]}]}', '{"rows":[{"vector":[1]}],"a":"\xff"}'])
      expect(await json.parse(Buffer.from(text, "latin1"))).toBeUndefined();
  });

  it("differs from what the parser gives in nothing but the type of its vectors, after any one change", async () => {
    const text = '{"rows":[{"key":"vector","vector":[1,0.25]},{"vector": [-3e0],"metadata":{"a":[0.1]}}],"b":"\\""}';
    const plain = (value: unknown) =>
      JSON.stringify(value, (name, item: unknown) =>
        name === "vector" && typeof item === "object" ? Array.from(item as number[], Math.fround) : item,
      );
    let parsed = 0;
    for (let at = 0; at < text.length; at++) {
      for (const stray of ["", ...'"\\:,[]{} ', '"vector":[2]', '"vector":[2],']) {
        for (const changed of [0, 1].map((removed) => text.slice(0, at) + stray + text.slice(at + removed))) {
          const body = await parse(changed);
          if (body === undefined) continue;
          expect(plain(body), changed).toBe(plain(parseJson(changed)));
          parsed++;
        }
      }
    }
    expect(parsed).toBeGreaterThan(text.length);
  });

  it("lets other work run while a large one is parsed", async () => {
    const rows = Array(500).fill({ vector: Array(384).fill(Math.fround(0.1)) });
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    expect(await parse(JSON.stringify({ rows }))).toHaveProperty("rows.length", 500);
    expect(hasTurned).toBe(true);
  });
});
