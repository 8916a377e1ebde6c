import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { findJudgments, findQuestions } from "../../src/eval/files/find-files.js";
import { readTestSet } from "../../src/eval/test-set.js";
import { writeTree } from "../support/origins.js";

const QUERIES = '{"_id": "1", "text": "café, or \\"bar\\"?", "metadata": {}}\n{"_id": "2", "text": "disk full"}\n';
const HEADER = "query-id\tcorpus-id\tscore\n";
const ROWS = "1\t10\t2\n1\t11\t0\n2\td-7\t1\n";
const QRELS = HEADER + ROWS;
const EXPECTED = [
  { id: "1", text: 'café, or "bar"?', grades: { 10: 2, 11: 0 } },
  { id: "2", text: "disk full", grades: { "d-7": 1 } },
];

async function read(files: { queries?: string | Uint8Array; qrels?: string | Uint8Array }) {
  const folder = writeTree({ queries: QUERIES, qrels: QRELS, ...files });
  const warnings: string[] = [];
  const warn = (message: string) => void warnings.push(message.replaceAll(`${folder}/`, ""));
  const questions = await readTestSet({ queries: join(folder, "queries"), qrels: join(folder, "qrels") }, { warn });
  return { questions: questions.map((each) => ({ ...each, grades: Object.fromEntries(each.grades) })), warnings };
}

describe("judgments", () => {
  it.each(
    Object.entries({
      "as BEIR has them": QRELS,
      gzipped: gzipSync(QRELS),
      "with a BOM and CRLF": `\ufeff${QRELS.replaceAll("\n", "\r\n")}`,
      "in UTF-16": Buffer.from(`\ufeff${QRELS}`, "utf16le"),
      "with commas": QRELS.replaceAll("\t", ","),
      "with semicolons, decimal commas and no header": "1;10;2,00\n1;11;0,00\n2;d-7;1,00\n",
      "aligned by spaces": QRELS.replaceAll("\t", "   "),
      "with tabs in some rows and spaces in others": QRELS.replace("1\t11\t0", "1 11 0"),
      "with no header": ROWS,
      "with other names, in another order": "Relevance,Note,Doc ID,QID\n2,,10,1\n0,no,11,1\n1,,d-7,2\n",
      "in TREC's four columns": "1 0 10 2\n1 Q0 11 0\n2 0 d-7 1\n",
      "with empty rows, comments and repeats": `# by topic\n\n${HEADER}\t\t\n${ROWS}\n${QRELS}`,
      "in quotes": QRELS.replace(/[^\t\n]+/g, '"$&"'),
      "as JSON with numbers": [
        '{"query-id": 1, "corpus-id": 10, "score": 2.0}',
        '{"query-id": 1, "corpus-id": 11, "score": 0}',
        '{"query-id": 2, "corpus-id": "d-7", "score": "1"}',
      ].join("\n"),
    }),
  )("are read %s", async (_, qrels) => {
    expect(await read({ qrels })).toEqual({ questions: EXPECTED, warnings: [] });
  });

  it.each([
    [`Judgments of 2024\n\n${QRELS}`, "line 3 is taken as the header"],
    [`Relevance judgments\n${ROWS}`, "line 2 is taken as the first row"],
    [`Frage\tDokument\tNote\n${ROWS}`, "line 2 is taken as the first row"],
  ])("are read below a title, with a warning: %j", async (qrels, warning) => {
    expect(await read({ qrels })).toEqual({ questions: EXPECTED, warnings: [expect.stringContaining(warning)] });
  });

  it("have the grade 1 if the file has none, and warn if some column may hold them", async () => {
    const questions = EXPECTED.map((each) => ({ ...each, grades: { "my notes.md": 1 } }));
    expect(await read({ qrels: "1\tmy notes.md\n2\tmy notes.md\n" })).toEqual({ questions, warnings: [] });
    expect(await read({ qrels: "qid,source,stars\n1,my notes.md,0\n2,my notes.md,3\n" })).toEqual({
      questions,
      warnings: [expect.stringContaining('no column is named "score"')],
    });
  });

  it.each([
    [`${QRELS}2\t12\thigh\n`, 'line 5: the grade is "high"'],
    ["1 10 0.5\n", 'line 1: the grade is "0.5"'],
    [`${ROWS}2\t12\n`, "line 4: the grade is missing"],
    [`${QRELS}2\t\t1\n`, 'line 5: "corpus-id" is missing or empty'],
    [`${QRELS}1\t10\t1\n`, 'line 5: document "10" has the grades 2 and 1 for question "1"'],
    [`${ROWS}2\t12\t1\t1\t1\n`, "line 4: a row should have a question's id, a document's id and a grade"],
    ["1 Q0 10 1 14.2 my-run\n", "line 1: a row should have"],
    ['qid,docid,rel\n1,10,1\n2,"11,1\n', "line 3: a quote opens a cell and is not closed"],
    ['{"1": {"10": 2}}', 'a row needs "query-id" and "corpus-id"'],
    ["1\t10\t0\n", "gives no document a grade above 0"],
    ["q1\t10\t1\n", /no question has a judgment: .* has the ids "1", "2" and .* has "q1"/],
    [HEADER, "has no rows"],
    ["PK\x03\x04 and so on", "a zip archive or a spreadsheet"],
  ])("are refused with the cause: %j", async (qrels, cause) => {
    await expect(read({ qrels })).rejects.toThrow(cause);
  });
});

describe("questions", () => {
  it.each(
    Object.entries({
      "with numbers for ids, under other names": QUERIES.replace(/"_id": "(\d)"/g, '"ID": $1').replaceAll(
        "text",
        "query",
      ),
      "as a JSON array": `[${QUERIES.trim().replace("\n", ",\n")}]`,
      "in UTF-16": Buffer.from(`\ufeff${QUERIES}`, "utf16le"),
      "between tabs, with no header and plain quotes": '1\tcafé, or "bar"?\n2\tdisk full\n',
      "as CSV, with a note of two lines": 'Id,Question,Note\n1,"café, or ""bar""?","one\ntwo"\n2,disk full,\n',
    }),
  )("are read %s", async (_, queries) => {
    expect(await read({ queries })).toEqual({ questions: EXPECTED, warnings: [] });
  });

  it("keep an id of 64 bits exact", async () => {
    const files = { queries: '{"_id": 9007199254740993, "text": "a"}', qrels: "9007199254740993 10 1" };
    expect((await read(files)).questions[0].id).toBe("9007199254740993");
  });

  it.each([
    [`${QUERIES}{"_id": 2, "text": "another"}`, 'line 3: an earlier question has the id "2" too'],
    [`${QUERIES}{"_id": 3, "text": " "}`, 'line 3: "text" is missing or empty'],
    ['{"_id": 1, "text": ["a"]}', 'line 1, column "text": this should be a string or a number'],
    ["why is it slow\nwho is on call\n", "line 1: a row should have an id and a text"],
  ])("are refused with the cause: %j", async (queries, cause) => {
    await expect(read({ queries })).rejects.toThrow(cause);
  });

  it("are left out if they have no judgment, as judgments are that have no question", async () => {
    const queries = `${QUERIES}{"_id": "3", "text": "unjudged"}\n{"_id": "4", "text": "hopeless"}`;
    const { questions, warnings } = await read({ queries, qrels: `${QRELS}4\t10\t0\n9\t10\t1\n` });
    expect(questions.map(({ id }) => id)).toEqual(["1", "2", "4"]);
    expect(warnings).toEqual([
      '1 of 4 questions have no judgment in qrels, and are left out: "3"',
      '1 of 4 judged questions are not in queries, and are left out: "9"',
      '1 of 3 judged questions have no grade above 0, and score 0: "4"',
    ]);
  });
});

describe("a folder", () => {
  const folderOf = (...names: string[]) => writeTree(Object.fromEntries(names.map((name) => [name, ""])));

  it.each([
    [["qrels/dev.tsv", "qrels/test.tsv", "qrels.tsv"], undefined, "qrels/test.tsv"],
    [["qrels/dev.tsv.gz", "qrels/test.tsv"], "dev", "qrels/dev.tsv.gz"],
    [["QRELS.txt", "qrels-old.tsv"], undefined, "QRELS.txt"],
  ])("of %j gives for the split %s the judgments %s", async (names, split, expected) => {
    const folder = folderOf(...names);
    expect(relative(folder, await findJudgments(folder, split))).toBe(expected);
  });

  it("is refused in place of a file", async () => {
    const folder = folderOf();
    await expect(readTestSet({ queries: folder, qrels: folder }, { warn() {} })).rejects.toThrow(
      "a folder; give a file",
    );
  });

  it("says what it lacks, and which splits it has", async () => {
    const folder = folderOf("qrels/dev.tsv", "qrels/train.tsv", "corpus.jsonl");
    await expect(findJudgments(folder, undefined)).rejects.toThrow('give --split "dev" or "train"');
    await expect(findJudgments(folderOf("qrels.tsv"), "dev")).rejects.toThrow("has no qrels/dev.tsv");
    await expect(findQuestions(folder)).rejects.toThrow("has no queries.jsonl");
    await expect(findQuestions(join(folder, "corpus.jsonl"))).rejects.toThrow("is a file; give a folder");
  });
});
