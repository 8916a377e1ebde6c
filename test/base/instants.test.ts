import fc from "fast-check";
import { expect, it } from "vitest";
import { formatDecimal, parseDecimal } from "../../src/base/decimals.js";
import { formatDate, formatInstant, parseDate, parseInstant } from "../../src/base/instants.js";

const anyDate = fc.date({
  min: new Date("0001-01-01T00:00Z"),
  max: new Date("9999-12-31T23:59:59Z"),
  noInvalidDate: true,
});

it("reads what Date writes, in every year, and gives microseconds back exactly", () => {
  fc.assert(
    fc.property(anyDate, fc.nat(999), (date, extra) => {
      const micros = BigInt(date.getTime()) * 1000n;
      expect(BigInt(parseInstant(date.toISOString())!)).toBe(micros);
      expect(BigInt(parseInstant(formatInstant(micros + BigInt(extra)))!)).toBe(micros + BigInt(extra));
      expect(formatDate(parseDate(date.toISOString().slice(0, 10))!)).toBe(date.toISOString().slice(0, 10));
    }),
    { seed: 1, numRuns: 500 },
  );
});

it.each([
  "2024-03-01T12:00",
  "2024-03-01 12:00:00 UTC",
  "2024-03-01t12:00:00.000000999z",
  "2024-03-01T17:30:00+05:30",
  "2024-03-01T04:00:00-0800",
  "2024-03-02 02:00:00+14",
])("reads %s as noon in UTC", (text) => {
  expect(parseInstant(text)).toBe(Date.UTC(2024, 2, 1, 12) * 1000);
});

it.each([
  "2023-02-29",
  "2024-13-01",
  "2024-04-31",
  "2024-01-00",
  "0000-01-01",
  "2024-01-01T24:00",
  "2024-1-1",
  "2024-01-01x",
])("finds no instant in %s", (text) => expect(parseInstant(text)).toBeUndefined());

it("scales decimals exactly, and rounds down what does not fit", () => {
  expect(parseDecimal("-12.5", 2)).toEqual({ units: -1250n, isExact: true });
  expect(parseDecimal("1e-7", 8)).toEqual({ units: 10n, isExact: true });
  expect(parseDecimal("-0.001", 2)).toEqual({ units: -1n, isExact: false });
  expect(["", ".", "1,5", "1e", "NaN"].map((text) => parseDecimal(text, 2))).toEqual(Array(5).fill(undefined));
  expect([formatDecimal(-5n, 2), formatDecimal(1250n, 2), formatDecimal(7n, 0)]).toEqual(["-0.05", "12.50", "7"]);
});
