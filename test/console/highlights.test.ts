import { expect, it } from "vitest";
import { excerptOf, spansOfQuery } from "../../src/console/search/highlights.js";

const marked = (text: string, query: string) => spansOfQuery(text, query).map((span) => text.slice(...span));

it("marks a query's words in their other forms, but not its common ones", () => {
  expect(marked("😀 The Café refused the connection", "the cafe refuses connections")).toEqual([
    "Café",
    "refused",
    "connection",
  ]);
  expect(marked("To be, or not", "to be")).toEqual(["To", "be"]);
  expect(marked("a.b (c)", ".* (")).toEqual([]);
});

it("cuts an excerpt between words, where the marks are thickest", () => {
  const text = `pool ${"filler ".repeat(200)}the pool was full ${"filler ".repeat(200)}`;
  const excerpt = text.slice(...excerptOf(text, spansOfQuery(text, "pool full"), 100));
  expect(excerpt.trim()).toMatch(/^(filler )+the pool was full( filler)+$/);
  expect(excerptOf("x".repeat(5000), [], 100)).toEqual([0, 100]);
});
