// Asks every question of every index in every mode, and scores what comes back.
import { hasCode, quote, refuse, SeracError } from "../base/errors.js";
import { percentile } from "../bench/report/spread.js";
import type { QueryMode, QueryReply, StatusReply } from "../engine/operations.js";
import type { Selector } from "../query/selector.js";
import type { IndexName } from "../vectors/root.js";
import { estimateOf } from "./estimate.js";
import { relevantIn, scoreRanking } from "./metrics.js";
import type { EvalReport, QuestionScores, Setup, SetupResult } from "./report.js";
import { type Searcher, type Survey, surveyIndex } from "./survey-index.js";
import type { Question } from "./test-set.js";

export interface EvalRequest {
  readonly questions: readonly Question[];
  readonly indexes: readonly IndexName[];
  readonly modes: readonly QueryMode[];
  /** Adds, for each index, the last of the modes that applies to it, reranked. */
  readonly rerank?: boolean;
  readonly topK: number;
  readonly selector?: Selector;
  readonly idField?: string;
  readonly perQuestion?: boolean;
  warn(message: string): void;
  /** Counts the searches of all setups. */
  onProgress?(setup: Setup, done: number, total: number): void;
}

interface Trial {
  readonly setup: Setup;
  readonly survey: Survey;
}

export async function evaluate(serac: Searcher, request: EvalRequest): Promise<Omit<EvalReport, "warnings">> {
  const { questions, topK, selector = {}, idField, warn } = request;
  const relevant = [...new Set(questions.flatMap(({ grades }) => relevantIn(grades)))];
  const surveys: Survey[] = [];
  for (const name of request.indexes)
    surveys.push(await surveyIndex(serac, name, { selector, idField, relevant, warn }));
  const { trials, skipped } = await planTrials(serac, surveys, request);
  if (trials.length === 0) refuse(`no mode applies: ${skipped[0]!.reason}`);

  let done = 0;
  const measured: Measured[] = [];
  for (const trial of trials) {
    const scores: QuestionScores[] = [];
    for (const question of questions) {
      request.onProgress?.(trial.setup, done++, trials.length * questions.length);
      scores.push(await scoreQuestion(serac, trial, question, request));
    }
    measured.push({ setup: trial.setup, scores });
  }
  return {
    topK,
    questions: questions.length,
    relevantDocuments: relevant.length,
    indexes: surveys.map(({ facts }) => facts),
    results: summarize(measured, request.perQuestion),
    skipped,
  };
}

/** Each setup answers one question that is not timed. That loads its model, and shows whether it applies. */
async function planTrials(
  serac: Searcher,
  surveys: readonly Survey[],
  request: EvalRequest,
): Promise<{ trials: Trial[]; skipped: EvalReport["skipped"] }> {
  const trials: Trial[] = [];
  const skipped: EvalReport["skipped"][number][] = [];
  const tryOut = async (survey: Survey, mode: QueryMode, reranked: boolean): Promise<void> => {
    const trial = { survey, setup: { index: survey.facts.index, mode, reranked } };
    try {
      await search(serac, trial, request.questions[0]!, request);
      trials.push(trial);
    } catch (error) {
      const lack = lackOf(survey.status, trial.setup);
      if (!lack || !hasCode(error, "invalid")) throw error;
      skipped.push({ ...trial.setup, reason: `${survey.facts.index} has no ${lack}` });
    }
  };
  for (const survey of surveys) {
    for (const mode of request.modes) await tryOut(survey, mode, false);
    const last = trials.findLast((trial) => trial.survey === survey);
    if (request.rerank && last) await tryOut(survey, last.setup.mode, true);
  }
  return { trials, skipped };
}

/** An index may do without: the default model and a field named "text" stand in. So only a refusal settles it. */
function lackOf({ model, textField }: StatusReply, { mode, reranked }: Setup): string | undefined {
  if (mode !== "keyword" && !reranked && model === undefined) return "model to embed the questions with";
  return (mode !== "vector" || reranked) && textField === undefined ? "text field" : undefined;
}

function search(
  serac: Searcher,
  { setup, survey }: Trial,
  { text }: Question,
  request: EvalRequest,
): Promise<QueryReply> {
  const { topK, selector } = request;
  const { mode, reranked: rerank } = setup;
  return serac.query({ ...survey.name, ...selector, ...survey.documents.search, text, mode, rerank, topK });
}

async function scoreQuestion(
  serac: Searcher,
  trial: Trial,
  question: Question,
  request: EvalRequest,
): Promise<QuestionScores> {
  const { id, grades } = question;
  const startMs = performance.now();
  const { hits, warnings } = await search(serac, trial, question, request).catch((cause: unknown) => {
    throw hasCode(cause, "invalid")
      ? new SeracError("invalid", `question ${quote(id)}: ${cause.message}`, { cause })
      : cause;
  });
  const latencyMs = performance.now() - startMs;
  warnings?.forEach(request.warn);
  const ranking = trial.survey.documents.rankingOf(hits);
  return { id, ...scoreRanking(ranking, grades, request.topK), latencyMs, ranking };
}

interface Measured {
  readonly setup: Setup;
  readonly scores: readonly QuestionScores[];
}

function summarize(measured: readonly Measured[], perQuestion = false): SetupResult[] {
  const total = ({ scores }: Measured): number => scores.reduce((sum, { ndcg }) => sum + ndcg, 0);
  const best = measured.reduce((leader, each) => (total(each) > total(leader) ? each : leader));
  return measured.map(({ setup, scores }) => {
    const times = scores.map(({ latencyMs }) => latencyMs);
    // Hard questions are hard for every setup, so the gaps vary far less than the scores do.
    const gaps = scores.map(({ ndcg }, at) => ndcg - best.scores[at]!.ndcg);
    return {
      ...setup,
      ndcg: estimateOf(scores.map(({ ndcg }) => ndcg)),
      recall: estimateOf(scores.map(({ recall }) => recall)),
      mrr: estimateOf(scores.map(({ mrr }) => mrr)),
      ...(setup !== best.setup && { ndcgGap: estimateOf(gaps) }),
      latencyMs: { median: percentile(times, 0.5), p95: percentile(times, 0.95) },
      ...(perQuestion && { questions: scores }),
    };
  });
}
