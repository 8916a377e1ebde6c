// What the two files of a test set hold, and the names that their columns go by.

export type Role = "question" | "text" | "document" | "grade";

/** One row of either file. A blank cell is left out. */
export type Cells = Partial<Record<Role, string>>;

export interface Columns {
  /** What a row is, for messages. */
  readonly form: string;
  /** For each role, BEIR's name first. */
  readonly names: ReadonlyMap<Role, readonly string[]>;
  readonly required: readonly Role[];
  /** The roles of the cells in a file with no header, by how many a row has. */
  readonly orders: ReadonlyMap<number, readonly (Role | undefined)[]>;
  readonly maySplitAtSpaces: boolean;
}

const QUESTION_IDS = ["query-id", "qid", "question-id", "topic-id"];

export const QUESTION_COLUMNS: Columns = {
  form: "an id and a text",
  names: new Map([
    ["question", ["_id", ...QUESTION_IDS]],
    ["text", ["text", "query", "question", "query-text"]],
  ]),
  required: ["question", "text"],
  orders: new Map([[2, ["question", "text"]]]),
  maySplitAtSpaces: false,
};

export const JUDGMENT_COLUMNS: Columns = {
  form: "a question's id, a document's id and a grade",
  names: new Map([
    ["question", [...QUESTION_IDS, "query", "question", "topic"]],
    ["document", ["corpus-id", "doc-id", "document-id", "docno", "pid", "doc", "document", "key", "source"]],
    ["grade", ["score", "relevance", "rel", "grade", "label", "judgment", "rating"]],
  ]),
  required: ["question", "document"],
  orders: new Map([
    [2, ["question", "document"]],
    [3, ["question", "document", "grade"]],
    // TREC's, whose second column is unused.
    [4, ["question", undefined, "document", "grade"]],
  ]),
  maySplitAtSpaces: true,
};

/** `query-id`, `Query ID` and `query_id` are one name, and so are `_id` and `id`. */
const fold = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** The role of each of a header's names. Undefined unless the required ones are there. */
export function rolesOf(header: readonly string[], { names, required }: Columns): (Role | undefined)[] | undefined {
  const folded = header.map(fold);
  const roles = header.map((): Role | undefined => undefined);
  for (const [role, spellings] of names) {
    const at = spellings.map((name) => folded.indexOf(fold(name))).find((position) => position >= 0);
    if (at !== undefined) roles[at] = role;
  }
  return required.every((role) => roles.includes(role)) ? roles : undefined;
}

export function cellsOf(values: readonly string[], roles: readonly (Role | undefined)[]): Cells {
  return Object.fromEntries(roles.flatMap((role, at) => (role && values[at] ? [[role, values[at]]] : [])));
}

/** A spreadsheet or a data frame may write 1 as 1.0, 1,00 or 1E+00. */
export function parseGrade(text: string): number | undefined {
  return /^[+-]?\d+([.,]\d+)?(e[+-]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : undefined;
}
