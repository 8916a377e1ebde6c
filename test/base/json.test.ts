import fc from "fast-check";
import { expect, test } from "vitest";
import { countValues, parseJson, stringifyJson } from "../../src/base/json.js";

test("64-bit integers survive parsing and printing", () => {
  const text = '{"id":9223372036854775807,"all":[-9007199254740993,9007199254740991,1.2345678901234567]}';
  expect(parseJson(text)).toEqual({
    id: 9223372036854775807n,
    all: [-9007199254740993n, 9007199254740991, 1.2345678901234567],
  });
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("digits inside strings stay text", () => {
  const text = String.raw`{"a\\":"\":12345678901234567890,","b":12345678901234567890}`;
  expect(parseJson(text)).toEqual({ "a\\": '":12345678901234567890,', b: 12345678901234567890n });
});

test("values are counted outside strings only", () => {
  expect(countValues(JSON.stringify({ a: ',[{"\\', b: [1, 2, { c: null }] }))).toBe(7);
});

test("__proto__ is an ordinary name", () => {
  const text = '{"__proto__":12345678901234567890,"a":{"__proto__":{"b":1}}}';
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("any JSON text prints back the same", () => {
  fc.assert(
    fc.property(fc.json(), fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n }), (json, big) => {
      const text = `[${JSON.stringify(JSON.parse(json))},${big}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
    { seed: 1 },
  );
});
