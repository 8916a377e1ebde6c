import { describe, expect, it } from "vitest";
import { murmur3 } from "../../src/tables/murmur3.js";
import { acceptsType, type PartitionValue, partitionValueOf, type Transform } from "../../src/tables/partition.js";
import { type PrimitiveValue, serializeBound } from "../../src/tables/primitive-value.js";
import type { PrimitiveType } from "../../src/tables/schema.js";

const micros = (iso: string): bigint => BigInt(Date.parse(iso)) * 1000n;
const days = (iso: string): number => Date.parse(iso) / 86_400_000;

describe("a partition value", () => {
  it.each<[PrimitiveType, PrimitiveValue, number]>([
    ["int", 34, 2017239379],
    ["long", 34n, 2017239379],
    ["long", 34, 2017239379],
    ["decimal(9, 2)", 1420n, -500754589],
    ["date", days("2017-11-16"), -653330422],
    ["timestamptz", micros("2017-11-16T14:31:08-08:00"), -2047944441],
    ["timestamptz", micros("2017-11-16T14:31:08-08:00") + 1n, -1207196810],
    ["string", "iceberg", 1210000089],
    ["time", micros("1970-01-01T22:31:08Z"), -662762989],
    ["timestamp", micros("2017-11-16T22:31:08Z"), -2047944441],
    ["timestamp_ns", micros("2017-11-16T22:31:08Z") * 1000n, -2047944441],
    ["timestamptz_ns", micros("2017-11-16T22:31:08Z") * 1000n + 1001n, -1207196810],
    ["uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340],
    ["fixed[4]", "00010203", -188683207],
    ["binary", "00010203", -188683207],
  ])("buckets the %s %s by the hash that the spec gives", (type, cell, hash) => {
    expect(partitionValueOf("bucket[2147483647]", type, cell)).toBe(hash & 0x7fffffff);
    expect(partitionValueOf("bucket[7]", type, cell)).toBe((hash & 0x7fffffff) % 7);
  });

  it.each([341, 342, 5000])("hashes all of a string of %i three-byte characters", (length) => {
    const text = "氷".repeat(length);
    expect(partitionValueOf("bucket[2147483647]", "string", text)).toBe(murmur3(Buffer.from(text)) & 0x7fffffff);
  });

  it.each<[Transform, PrimitiveType, PrimitiveValue | null, PartitionValue]>([
    ["identity", "long", 5, "5"],
    ["identity", "timestamptz", -1n, "-1"],
    ["identity", "decimal(9, 2)", -1420n, "-1420"],
    ["identity", "date", -1, -1],
    ["identity", "boolean", false, false],
    ["bucket[4]", "string", null, null],
    ["hour", "timestamptz", 0, 0],
    ["hour", "timestamptz", -1n, -1],
    ["hour", "timestamptz", -3_600_000_000n, -1],
    ["hour", "timestamptz", -3_600_000_001n, -2],
    ["day", "timestamptz", -1n, -1],
    ["month", "timestamptz", -1n, -1],
    ["year", "timestamptz", -1n, -1],
    ["month", "date", days("1969-12-01"), -1],
    ["month", "date", days("2024-02-29"), 649],
    ["year", "date", days("0001-01-01"), -1969],
    ["month", "timestamptz", micros("9999-12-31T23:59:59.999Z") + 999n, 96_359],
    ["year", "date", 2 ** 31 - 1, 5_881_580 - 1970],
    ["truncate[10]", "int", 1, 0],
    ["truncate[10]", "int", -1, -10],
    ["truncate[10]", "int", -10, -10],
    ["truncate[10]", "long", -(2n ** 63n), "-9223372036854775810"],
    ["truncate[50]", "decimal(9, 2)", 1065n, "1050"],
    ["truncate[3]", "string", "iceberg", "ice"],
    ["truncate[2]", "string", "🧊é🧊", "🧊é"],
    ["truncate[9]", "string", "🧊", "🧊"],
  ])("by %s of the %s %s is %j", (transform, type, cell, expected) => {
    expect(partitionValueOf(transform, type, cell)).toBe(expected);
  });
});

describe("a transform", () => {
  const types = [
    "boolean",
    "int",
    "long",
    "float",
    "double",
    "decimal(9, 2)",
    "date",
    "timestamptz",
    "string",
  ] as const;

  it.each<[Transform, string]>([
    ["identity", "boolean int long decimal(9, 2) date timestamptz string"],
    ["bucket[1]", "int long decimal(9, 2) date timestamptz string"],
    ["truncate[4]", "int long decimal(9, 2) string"],
    ["year", "date timestamptz"],
    ["month", "date timestamptz"],
    ["day", "date timestamptz"],
    ["hour", "timestamptz"],
    ["bucket[0]", ""],
    ["bucket[2147483648]", ""],
    ["truncate[1.5]", ""],
  ])("%s accepts [%s]", (transform, accepted) => {
    expect(types.filter((type) => acceptsType(transform, type)).join(" ")).toBe(accepted);
  });
});

describe("a bound", () => {
  it.each<[PrimitiveType, PrimitiveValue, string]>([
    ["int", -2, "feffffff"],
    ["date", 1, "01000000"],
    ["timestamptz", 256, "0001000000000000"],
    ["decimal(38, 0)", 0n, "00"],
    ["decimal(38, 0)", 127n, "7f"],
    ["decimal(38, 0)", 128n, "0080"],
    ["decimal(38, 0)", -128n, "80"],
    ["decimal(38, 0)", -129n, "ff7f"],
  ])("of the %s %s is %s", (type, value, hex) => {
    expect(Buffer.from(serializeBound(type, value)).toString("hex")).toBe(hex);
  });
});
