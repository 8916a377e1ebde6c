// Joins a file of questions with a file of judgments, and tells what does not join.
import { quote, refuse } from "../base/errors.js";
import { badInput, describePlace } from "../ingest/source.js";
import { JUDGMENT_COLUMNS, parseGrade, QUESTION_COLUMNS } from "./files/columns.js";
import type { Row } from "./files/delimited.js";
import { type FileReading, readRows } from "./files/read-rows.js";
import { type Grades, relevantIn } from "./metrics.js";
import { firstFew, share } from "./wording.js";

export interface Question {
  readonly id: string;
  readonly text: string;
  readonly grades: Grades;
}

export interface TestFiles {
  readonly queries: string;
  readonly qrels: string;
}

/** The questions that have judgments, in the order of their file. There is at least one. */
export async function readTestSet({ queries, qrels }: TestFiles, reading: FileReading): Promise<Question[]> {
  const { warn } = reading;
  const texts = textsOf(await readRows(queries, QUESTION_COLUMNS, reading));
  const judged = gradesOf(await readRows(qrels, JUDGMENT_COLUMNS, reading), warn);
  const unjudged = [...texts.keys()].filter((id) => !judged.has(id));
  const unasked = [...judged.keys()].filter((id) => !texts.has(id));
  if (unjudged.length === texts.size) {
    refuse(
      `no question has a judgment: ${queries} has the ids ${firstFew(unjudged)} and ${qrels} has ${firstFew(unasked)}`,
    );
  }
  const questions = [...texts].flatMap(([id, text]) => (judged.has(id) ? { id, text, grades: judged.get(id)! } : []));
  const hopeless = questions.filter(({ grades }) => relevantIn(grades).length === 0).map(({ id }) => id);
  if (hopeless.length === questions.length) refuse(`${qrels} gives no document a grade above 0 for these questions`);

  const tell = (ids: readonly string[], total: number, what: string): void => {
    if (ids.length > 0) warn(`${share(ids.length, total)} ${what}: ${firstFew(ids)}`);
  };
  tell(unjudged, texts.size, `questions have no judgment in ${qrels}, and are left out`);
  tell(unasked, judged.size, `judged questions are not in ${queries}, and are left out`);
  tell(hopeless, questions.length, "judged questions have no grade above 0, and score 0");
  return questions;
}

function textsOf(rows: readonly Row[]): Map<string, string> {
  const texts = new Map<string, string>();
  for (const row of rows) {
    const { question = "", text = "" } = row.cells;
    if ((texts.get(question) ?? text) !== text)
      throw badInput(row, `an earlier question has the id ${quote(question)} too`);
    texts.set(question, text);
  }
  return texts;
}

function gradesOf(rows: readonly Row[], warn: FileReading["warn"]): Map<string, Grades> {
  const hasGrades = rows.some(({ roles }) => roles.includes("grade"));
  if (!hasGrades && rows[0]!.roles.includes(undefined)) {
    warn(`${describePlace(rows[0]!)}: no column is named "score", so every listed document has the grade 1`);
  }
  const byQuestion = new Map<string, Map<string, number>>();
  for (const row of rows) {
    const { question = "", document = "" } = row.cells;
    const grade = hasGrades ? gradeOf(row) : 1;
    const grades = byQuestion.get(question) ?? new Map<string, number>();
    const earlier = grades.get(document) ?? grade;
    if (earlier !== grade) {
      throw badInput(
        row,
        `document ${quote(document)} has the grades ${earlier} and ${grade} for question ${quote(question)}`,
      );
    }
    byQuestion.set(question, grades.set(document, grade));
  }
  return byQuestion;
}

function gradeOf(row: Row): number {
  const written = row.cells.grade ?? "";
  const grade = parseGrade(written);
  if (grade !== undefined && Number.isSafeInteger(grade)) return grade;
  throw badInput(
    row,
    `the grade is ${written ? quote(written) : "missing"}; give a whole number, with 0 for not relevant`,
  );
}
