// Looks at an index before it is measured, so that a mistake shows at once, and a low score can be explained.
import { quote, refuse } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import type { Operations, StatusReply } from "../engine/operations.js";
import type { Selector } from "../query/selector.js";
import type { IndexName } from "../vectors/root.js";
import { type Coverage, DocumentIds, KEY } from "./document-ids.js";
import type { IndexFacts } from "./report.js";
import { firstFew, share } from "./wording.js";

export type Searcher = Pick<Operations, "query" | "count" | "status">;

export interface Survey {
  readonly name: IndexName;
  readonly status: StatusReply;
  readonly documents: DocumentIds;
  readonly facts: IndexFacts;
}

export interface SurveyRequest {
  readonly selector: Selector;
  readonly idField?: string;
  /** The ids of the relevant documents, each once. */
  readonly relevant: readonly string[];
  warn(message: string): void;
}

export async function surveyIndex(serac: Searcher, name: IndexName, request: SurveyRequest): Promise<Survey> {
  const { selector, idField, relevant, warn } = request;
  const index = `${name.bucket}/${name.index}`;
  const status = await serac.status(name);
  if (status.rows === 0) refuse(`${index} has no rows`);
  const isSelective = selector.where !== undefined || selector.filter !== undefined;
  // By itself, so that a fault in the condition is told at its own position.
  if (isSelective) (await serac.count({ ...name, ...selector })).warnings?.forEach(warn);

  const ways = await DocumentIds.choose(serac, name, relevant, idField);
  const [best] = ways;
  if (!best || best.found.size === 0) {
    refuse(
      `${index} has none of the relevant documents, such as ${firstFew(relevant)}: ` +
        `it has ${ways.map(describeIds).join(" and ")}. If another field holds the ids, give --id-field`,
    );
  }
  const { documents, found } = best;
  const passing = isSelective ? await documents.find([...found], selector) : found;
  const missing = relevant.filter((id) => !found.has(id));
  const excluded = relevant.filter((id) => found.has(id) && !passing.has(id));
  const tell = (ids: readonly string[], what: string): void => {
    if (ids.length === 0) return;
    warn(`${share(ids.length, relevant.length)} relevant documents ${what}, and count as not found: ${firstFew(ids)}`);
  };
  tell(missing, `are not in ${index}, which has ${describeIds(best)}`);
  tell(excluded, `do not pass the condition in ${index}`);
  const { model, rows } = status;
  return { name, status, documents, facts: { index, model, rows, idField: documents.field, missing, excluded } };
}

function describeIds({ documents: { field, example } }: Coverage): string {
  const shown = typeof example === "string" ? quote(example) : stringifyJson(example);
  return `${field === KEY ? "keys" : `values of ${quote(field)}`} such as ${shown}`;
}
