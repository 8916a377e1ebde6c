import { SeracError } from "../base/errors.js";
import type { Serac } from "../client/serac.js";
import type { AnswerRequest, Conclusion } from "../engine/rag-operations.js";
import type { Passage } from "../rag/passage.js";
import type { AskFlags } from "./ask-command.js";
import { connected } from "./connect.js";
import { EXIT } from "./failure.js";
import { formatPassages, formatSources, multiline } from "./format-passages.js";
import { printJson } from "./print-json.js";
import type { Reporter } from "./reporter.js";

export function ask(text: string, flags: AskFlags): Promise<void> {
  const { index, where, param: params, filter, asOf, mode, topK, rerank } = flags;
  const { maxTokens, maxAnswerTokens, minRelevance, instructions } = flags;
  const search = { ...index, text, where, params, filter, asOf, mode, topK, rerank };
  const request = { ...search, maxTokens, maxAnswerTokens, minRelevance, instructions };
  return connected(flags, async (serac, reporter) => {
    reporter.progress("Searching");
    const { error, message, warnings = [] } = await (flags.json ? printReply : printText)(serac, request, reporter);
    warnings.forEach((warning) => reporter.warn(warning));
    // The reply is the one JSON value, and has the error.
    if (error && flags.json) process.exitCode = EXIT.failed;
    else if (error) throw new SeracError(error.code, error.message);
    if (message) reporter.notice(message);
  });
}

async function printReply(serac: Serac, request: AnswerRequest, reporter: Reporter): Promise<Conclusion> {
  const reply = await serac.answer(request);
  reporter.clear();
  printJson(reply);
  return reply;
}

async function printText(serac: Serac, request: AnswerRequest, reporter: Reporter): Promise<Conclusion> {
  let passages: readonly Passage[] = [];
  for await (const event of serac.streamAnswer(request)) {
    reporter.clear();
    if (event.type === "passages") {
      passages = event.passages;
      event.warnings?.forEach((warning) => reporter.warn(warning));
      reporter.progress("Waiting for the chat model");
    } else if (event.type === "text") process.stdout.write(multiline(event.text));
    else {
      process.stdout.write(endOf(event, passages));
      return event;
    }
  }
  throw new SeracError("unavailable", "the answer ended before it was done");
}

function endOf({ outcome, answer, citations }: Conclusion, passages: readonly Passage[]): string {
  if (outcome === "nothing_relevant") return "";
  const rest = outcome === "answered" ? formatSources(passages, citations) : formatPassages(passages);
  return answer === "" ? rest : `\n\n${rest}`;
}
