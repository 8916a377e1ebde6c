import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { asBuffer } from "../../src/base/bytes.js";
import { measureColumn, STRING_BOUND_LENGTH } from "../../src/tables/metrics.js";

const hex = (bytes: Uint8Array | undefined): string | undefined => bytes && asBuffer(bytes).toString("hex");

function stringBounds(...values: string[]): (string | undefined)[] {
  const { lowerBound, upperBound } = measureColumn(1, "string", values);
  return [lowerBound, upperBound].map((bound) => bound && asBuffer(bound).toString());
}

describe("column metrics", () => {
  it("count nulls and NaNs, and keep both out of the bounds", () => {
    const metrics = measureColumn(9, "double", [NaN, 2, null, -1, NaN]);
    expect(metrics).toMatchObject({ fieldId: 9, valueCount: 5, nullCount: 1, nanCount: 2 });
    expect([hex(metrics.lowerBound), hex(metrics.upperBound)]).toEqual(["000000000000f0bf", "0000000000000040"]);
    expect(measureColumn(9, "float", [NaN, null])).toEqual({ fieldId: 9, valueCount: 2, nullCount: 1, nanCount: 1 });
  });

  it.each([[[0, -0]], [[-0, 0]]])("put -0 below +0 in %j", (values) => {
    const { lowerBound, upperBound } = measureColumn(1, "float", values);
    expect([hex(lowerBound), hex(upperBound)]).toEqual(["00000080", "00000000"]);
  });

  it("serialize longs and booleans as the spec does, with no NaN count", () => {
    const longs = measureColumn(1, "long", [3, -2n, 2n ** 62n]);
    expect([hex(longs.lowerBound), hex(longs.upperBound)]).toEqual(["feffffffffffffff", "0000000000000040"]);
    expect(longs.nanCount).toBeUndefined();
    const flags = measureColumn(1, "boolean", [true, false]);
    expect([hex(flags.lowerBound), hex(flags.upperBound)]).toEqual(["00", "01"]);
  });

  it("order strings by their UTF-8 bytes", () => {
    expect(stringBounds("🧊", "\uFFFD", "")).toEqual(["", "🧊"]);
  });

  it("round a long string's lower bound down and its upper bound up", () => {
    const stem = "🧊".repeat(STRING_BOUND_LENGTH - 1);
    expect(stringBounds(`${stem}a`)).toEqual([`${stem}a`, `${stem}a`]);
    expect(stringBounds(`${stem}ab`)).toEqual([`${stem}a`, `${stem}b`]);
    expect(stringBounds(`${stem}\uD7FFb`)[1]).toBe(`${stem}\uE000`);
    expect(stringBounds(`a${"\u{10FFFF}".repeat(99)}`)[1]).toBe("b");
    expect(stringBounds("\u{10FFFF}".repeat(99))[1]).toBeUndefined();
  });

  it("enclose every string in short bounds", () => {
    const unit = fc.constantFrom("\0", "a", "\x7F", "é", "\uD7FF", "\uE000", "\uFFFF", "🧊", "\u{10FFFF}");
    const text = fc.string({ unit, maxLength: 2 * STRING_BOUND_LENGTH, size: "max" });
    const property = fc.property(fc.array(text, { minLength: 1 }), (values) => {
      const { lowerBound, upperBound } = measureColumn(1, "string", values);
      for (const value of values) {
        expect(Buffer.compare(lowerBound!, Buffer.from(value))).toBeLessThanOrEqual(0);
        expect(Buffer.compare(upperBound!, Buffer.from(value))).toBeGreaterThanOrEqual(0);
      }
      expect([...asBuffer(upperBound!).toString()].length).toBeLessThanOrEqual(STRING_BOUND_LENGTH);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
