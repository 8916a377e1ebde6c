import { spaced } from "../base/spaced.js";
import { evaluate } from "../eval/evaluate.js";
import { findJudgments, findQuestions } from "../eval/files/find-files.js";
import type { Setup } from "../eval/report.js";
import { readTestSet } from "../eval/test-set.js";
import { connected } from "./connect.js";
import { type EvalFlags, MODES } from "./eval-command.js";
import { formatEval, modeOf } from "./eval-format.js";
import { EXIT } from "./failure.js";
import { printJson } from "./print-json.js";

export function runEval(folder: string = ".", flags: EvalFlags): Promise<void> {
  const { index: indexes, mode: modes = MODES, rerank, topK, idField, perQuestion, encoding } = flags;
  const selector = { where: flags.where, params: flags.param, filter: flags.filter };
  return connected(flags, async (serac, reporter) => {
    // Many questions may draw the same one.
    const warnings = new Set<string>();
    const warn = (message: string): void => {
      if (!warnings.has(message)) reporter.warn(message);
      warnings.add(message);
    };
    const onProgress = (setup: Setup, done: number, total: number): void =>
      reporter.advance("Searching", done / total, `${done} of ${total}: ${setup.index}, ${modeOf(setup)}`);

    reporter.progress("Preparing");
    const queries = flags.queries ?? (await findQuestions(folder));
    const qrels = flags.qrels ?? (await findJudgments(folder, flags.split));
    const questions = spaced(await readTestSet({ queries, qrels }, { encoding, warn }), flags.samples ?? Infinity);
    const options = { indexes, modes, rerank, topK, selector, idField, perQuestion };
    const measured = await evaluate(serac, { ...options, questions, warn, onProgress });
    for (const setup of measured.skipped) warn(`${modeOf(setup)} search is not measured: ${setup.reason}`);

    const report = { ...measured, warnings: [...warnings] };
    reporter.clear();
    if (flags.json) printJson(report);
    else process.stdout.write(formatEval(report));
    const lacksAskedSetup = report.skipped.some(({ reranked }) => reranked || flags.mode !== undefined);
    const lacksIndex = new Set(report.results.map(({ index }) => index)).size < indexes.length;
    if (lacksAskedSetup || lacksIndex) process.exitCode = EXIT.failed;
  });
}
