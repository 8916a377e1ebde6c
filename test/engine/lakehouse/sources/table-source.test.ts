import { resolve } from "node:path";
import { expect, it } from "vitest";
import {
  formatTableSource,
  parseTableSource,
  type TableSource,
  tableSourceShape,
} from "../../../../src/engine/lakehouse/sources/table-source.js";

it.each<[string, TableSource]>([
  ["lake/sales.orders", { bucket: "lake", table: "sales.orders" }],
  ['lake/a.b."c/d:e"', { bucket: "lake", table: 'a.b."c/d:e"' }],
  ["glue:sales.orders", { catalog: "glue", table: "sales.orders" }],
  ["s3://lake/sales.orders", { location: "s3://lake/sales.orders" }],
  ["file:/data/orders", { location: "file:/data/orders" }],
  ["/data/sales.orders", { location: "/data/sales.orders" }],
  ["./lake/sales.orders", { location: resolve("lake/sales.orders") }],
  ["orders/", { location: resolve("orders") }],
  ["t/metadata/v1.metadata.json", { location: resolve("t/metadata/v1.metadata.json") }],
])("reads the argument %s, and spells it back", (argument, source) => {
  expect(parseTableSource(argument, "audit")).toEqual({ ...source, ref: "audit" });
  expect(parseTableSource(formatTableSource(source))).toEqual(tableSourceShape.parse(source));
});

it.each(["", "orders", "sales.orders", "data/orders"])("shows the forms when %j is none of them", (argument) => {
  expect(() => parseTableSource(argument)).toThrow("<bucket>/<namespace>.<name>");
});

it("lets no request name a URL, or two places", () => {
  expect(tableSourceShape.safeParse({ catalog: "a", table: "b.c", url: "http://127.0.0.1" }).success).toBe(false);
  expect(tableSourceShape.safeParse({ bucket: "a", table: "b.c", location: "/d" }).success).toBe(false);
});
