import { describe, expect, it } from "vitest";
import { decodeRoaring32, decodeRoaring64 } from "../../../src/tables/scan/roaring.js";

const bytesOf = (...words: number[]): Buffer => Buffer.from(Uint16Array.from(words).buffer);
const ARRAY = [12346, 0, 1, 0, 2, 1, 16, 0, 5, 65535];
const RUNS = Buffer.concat([bytesOf(12347, 0), Buffer.of(1), bytesOf(0, 4, 2, 1, 2, 9, 1)]);

describe("a Roaring bitmap", () => {
  it("holds arrays, runs and bits", () => {
    expect(decodeRoaring32(bytesOf(7, ...ARRAY, 7), 2, 2)).toEqual({
      values: Float64Array.of(131077, 196607),
      end: 22,
    });
    expect([...decodeRoaring32(RUNS, 0, 5).values]).toEqual([1, 2, 3, 9, 10]);
    const odd = bytesOf(12346, 0, 1, 0, 0, 32767, 16, 0, ...Array<number>(4096).fill(0xaaaa));
    expect(decodeRoaring32(odd, 0, 32768).values.filter((value, i) => value === 2 * i + 1)).toHaveLength(32768);
  });

  it("has 64-bit values under 32-bit keys", () => {
    const bytes = Buffer.concat([bytesOf(2, 0, 0, 0, 0, 0), RUNS, bytesOf(3, 0, ...ARRAY)]);
    expect([...decodeRoaring64(bytes, 7)]).toEqual([1, 2, 3, 9, 10, 3 * 2 ** 32 + 131077, 3 * 2 ** 32 + 196607]);
    expect(() => decodeRoaring64(bytes, 6)).toThrow("at most 1 can be");
    for (let length = 0; length < bytes.length; length++)
      expect(() => decodeRoaring64(bytes.subarray(0, length), 7)).toThrow();
    expect(decodeRoaring64(bytesOf(0, 0, 0, 0), 0)).toHaveLength(0);
  });

  it("is refused with the wrong cookie, or values out of order", () => {
    expect(() => decodeRoaring32(bytesOf(...ARRAY.with(0, 1)), 0, 9)).toThrow("cookie");
    expect(() => decodeRoaring32(bytesOf(...ARRAY.with(-1, 5)), 0, 9)).toThrow("malformed");
  });
});
