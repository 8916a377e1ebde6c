import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { checkCitations } from "../../src/rag/check-citations.js";
import { CitationMarks } from "../../src/rag/citation-marks.js";
import { pack } from "../../src/rag/pack.js";

function read(...pieces: string[]) {
  const marks = new CitationMarks(3);
  const shown = pieces.map((piece) => marks.push(piece)).join("") + marks.end();
  expect(shown).toBe(marks.text);
  return { text: shown, marks: marks.marks, unknown: [...marks.unknown] };
}

describe("citation marks", () => {
  it.each([
    ["It failed [1].", "It failed [1].", [1], []],
    ["It failed [7].", "It failed.", [], [7]],
    ["Both [1, 9; 3] agree [2][4]", "Both [1][3] agree [2]", [1, 3, 2], [9, 4]],
    ["A [1-3] B [^2] C [Passage 1] D【3】", "A [1][2][3] B [2] C [1] D[3]", [1, 2, 3, 2, 1, 3], []],
    ["Use `rows [9]` and\n```\nx = [1, 2]\n```\nso [2]", undefined, [2], []],
    ["An odd ` mark\nends [1]", undefined, [1], []],
    ["rows[12], [0, 1], [2024], [10-500] and [x] stay [", undefined, [], []],
    ["From [1, 100] take [10, 20, 30] and x[1,2] [2]", undefined, [2], []],
  ])("reads %j", (written, text, numbers, unknown) => {
    const result = read(written);
    expect(result).toMatchObject({ text: text ?? written, unknown });
    expect(result.marks.map(({ start, end }) => result.text.slice(start, end))).toEqual(numbers.map((n) => `[${n}]`));
  });

  it("shows text at once, but for what may become a citation", () => {
    const marks = new CitationMarks(3);
    expect(["Full", " disk [", "1", "]."].map((piece) => marks.push(piece))).toEqual(["Full", " disk", "", " [1]."]);
  });

  it("reads the same however the answer is cut", () => {
    const part = fc.constantFrom("[", "]", "1", "9", ",", " ", "-", "`", "``", "\n", "a", ".", "[2]", " [8]", "【");
    const property = fc.property(fc.array(part, { maxLength: 30, size: "max" }), (parts) => {
      const whole = read(parts.join(""));
      expect(read(...parts)).toEqual(whole);
      expect(read(...parts.join(""))).toEqual(whole);
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});

describe("the check of citations", () => {
  const passages = pack(
    [
      ["Traffic tripled. The database refused 1,200 new clients.", { customer: "acme" }],
      ["The certificate expired at midnight.", {}],
      ["数据库连接池已经耗尽。", {}],
    ].map(([text, metadata], at) => ({ key: `k${at}`, source: `k${at}`, startOffset: 0, text, metadata })) as never,
    1000,
  );
  async function check(written: string) {
    const { text, marks } = read(written);
    return (await checkCitations(text, marks, passages, "english")).map(({ startOffset, endOffset, ...rest }) => ({
      claim: text.slice(startOffset, endOffset),
      ...rest,
    }));
  }

  it("gives each its sentence, and the passage's sentence that is most like it", async () => {
    expect(await check("The database refused clients. [1] A certificate had expired [2].")).toEqual([
      {
        number: 1,
        claim: "The database refused clients.",
        supported: true,
        quote: "The database refused 1,200 new clients.",
      },
      {
        number: 2,
        claim: "A certificate had expired [2].",
        supported: true,
        quote: "The certificate expired at midnight.",
      },
    ]);
  });

  it.each([
    ["The certificate expired [1].", [false]],
    ["The database refused 1200 clients [1].", [true]],
    ["The database refused 900 clients [1].", [false]],
    ["The customer was Acme [1].", [true]],
    ["Traffic tripled and the certificate expired [1][2][3].", [true, true, false]],
    ["Causes:\n1. The certificate expired [2]\n2. Traffic tripled [1]", [true, true]],
    ["Traffic tripled.\n[2] says that the certificate expired.", [true]],
    ["The certificate expired.\n[2]\nTraffic tripled.", [true]],
    ["连接池耗尽了[3]。", [true]],
    ["[1]", [false]],
  ])("judges %j", async (written, supported) => {
    expect((await check(written)).map((citation) => citation.supported)).toEqual(supported);
  });

  it("lets other work run while it checks a model that repeated itself", async () => {
    let hasRun = false;
    setImmediate(() => (hasRun = true));
    expect(await check("Traffic tripled, and the database refused clients [1]. ".repeat(5000))).toHaveLength(5000);
    expect(hasRun).toBe(true);
  });
});
