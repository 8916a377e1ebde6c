import { expect, it } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { recentTurns } from "../../src/rag/history.js";
import { pack } from "../../src/rag/pack.js";
import { promptFor } from "../../src/rag/prompt.js";

function quoted(text: string): string {
  const passages = pack([{ key: "k", source: "k", startOffset: 0, text, metadata: {} }], MIB);
  return /source: k\n\n(.*)\n<\/passage>/s.exec(promptFor({ question: "why?", history: [] }, passages)[1].content)![1];
}

it("marks a document's own references, and leaves its code and figures as they are", () => {
  expect(quoted("As in [4], [5] and here.[6]\n[7] Notes")).toBe(
    "As in [ref. 4], [ref. 5] and here.[ref. 6]\n[ref. 7] Notes",
  );
  const code = "x = [5]; y = [1, 2, 3]; match [0-9]+ in [1, 100]; list[[1]], f(x)[2], g(a, [3])";
  expect(quoted(code)).toBe(code);
});

it("escapes a control token that only ends with a bar", () => {
  expect(quoted("<turn|>")).toBe("&lt;turn|>");
});

it("gets through a megabyte of white space after a bracket", () => {
  expect(quoted(`<${" ".repeat(MIB)}x`)).toHaveLength(MIB + 2);
});

it("takes the citations out of earlier answers, and nothing out of their code", () => {
  const [{ content }] = recentTurns([{ role: "assistant", content: "Use `argv[1]` or rows[2] [1][3]." }]);
  expect(content).toBe("Use `argv[1]` or rows[2].");
});
