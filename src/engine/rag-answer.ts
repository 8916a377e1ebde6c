import { MIB } from "../base/bytes.js";
import { refuse, SeracError } from "../base/errors.js";
import { withoutAbsent } from "../base/without-absent.js";
import type { ChatDelta, ChatModel } from "../models/chat/chat-model.js";
import { checkCitations } from "../rag/check-citations.js";
import { CitationMarks } from "../rag/citation-marks.js";
import { questionInContext, recentTurns } from "../rag/history.js";
import type { Citation } from "../rag/passage.js";
import { promptFor } from "../rag/prompt.js";
import { checkCount } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import type { Engine } from "./engine.js";
import type { AnswerEvent, AnswerRequest, Conclusion, RetrieveReply } from "./rag-operations.js";
import { type Retrieval, retrieve } from "./rag-retrieve.js";

const MAX_TEMPERATURE = 2;
/** In characters. A model that repeats itself may never stop. */
const MAX_ANSWER_LENGTH = MIB / 4;
const NO_MODEL =
  "No chat model is set, so here are the best passages. For written answers, give Serac one with --chat-url.";

export async function* answerEvents(
  engine: Engine,
  request: AnswerRequest,
  signal: AbortSignal | undefined,
): AsyncGenerator<AnswerEvent> {
  checkAnswerRequest(request);
  signal?.throwIfAborted();
  const retrieval = await retrieve(engine, request, questionInContext(request.text, request.history ?? []));
  signal?.throwIfAborted();
  const { reply } = retrieval;
  yield { type: "passages", ...reply };

  const { chat } = engine.models;
  const unasked = { type: "done", answer: "", citations: [] } as const;
  if (!reply.relevant) yield { ...unasked, outcome: "nothing_relevant", message: whyNothing(reply) };
  else if (!chat) yield { ...unasked, outcome: "no_model", message: NO_MODEL };
  else yield* write(chat, request, retrieval, signal);
}

function checkAnswerRequest({
  history = [],
  instructions = "",
  maxAnswerTokens,
  temperature = 0,
}: AnswerRequest): void {
  if (history.length > LIMITS.historyTurns)
    refuse(`the history has ${history.length} turns; the limit is ${LIMITS.historyTurns}, so send the newest`);
  if (instructions.length > LIMITS.queryTextLength)
    refuse(`the instructions have ${instructions.length} characters; the limit is ${LIMITS.queryTextLength}`);
  if (maxAnswerTokens !== undefined) checkCount('"maxAnswerTokens"', maxAnswerTokens, LIMITS.passageTokens);
  if (!(temperature >= 0 && temperature <= MAX_TEMPERATURE))
    refuse(`"temperature" must be from 0 to ${MAX_TEMPERATURE}, not ${temperature}`);
}

function whyNothing({ relevance }: RetrieveReply): string {
  if (!relevance || relevance.best >= relevance.needed)
    return "Nothing relevant was found: the search gave no passage.";
  const measure = relevance.judgedBy === "reranker" ? "score from the reranker" : "similarity";
  const best = Number(relevance.best.toPrecision(2));
  return `Nothing relevant was found: the best passage has a ${measure} of ${best}, and ${relevance.needed} is needed.`;
}

async function* write(
  chat: ChatModel,
  { text: question, history = [], instructions, maxAnswerTokens: maxTokens, temperature }: AnswerRequest,
  { reply: { passages }, language }: Retrieval,
  signal: AbortSignal | undefined,
): AsyncGenerator<AnswerEvent> {
  const messages = promptFor({ question, history: recentTurns(history), instructions }, passages);
  const marks = new CitationMarks(passages.length);
  const told: { -readonly [Name in keyof ChatDelta]: ChatDelta[Name] } = {};
  let error: Conclusion["error"];
  try {
    for await (const { text = "", ...more } of chat.reply({ messages, maxTokens, temperature }, signal)) {
      Object.assign(told, withoutAbsent(more));
      const shown = marks.push(text);
      if (shown !== "") yield { type: "text", text: shown };
      if (marks.text.length > MAX_ANSWER_LENGTH)
        throw new SeracError("unavailable", `the chat model wrote ${MAX_ANSWER_LENGTH} characters and did not stop`);
    }
  } catch (thrown) {
    if (signal?.aborted || !(thrown instanceof SeracError)) throw thrown;
    error = { code: thrown.code, message: thrown.message };
  }
  const rest = marks.end();
  if (rest !== "") yield { type: "text", text: rest };

  const { text: answer } = marks;
  error ??= faultOf(answer, told.finishReason);
  const citations = await checkCitations(answer, marks.marks, passages, language);
  const warnings = error ? [] : warningsOn(citations, marks.unknown, told.finishReason);
  yield withoutAbsent({
    type: "done",
    outcome: error ? "failed" : "answered",
    answer,
    citations,
    message: error && `${answer.trim() ? "The answer is not whole" : "There is no answer"}: ${error.message}.`,
    error,
    model: told.model,
    usage: told.usage,
    warnings: warnings.length > 0 ? warnings : undefined,
  });
}

function faultOf(answer: string, finishReason: string | undefined): Conclusion["error"] {
  if (finishReason === "content_filter")
    return { code: "invalid", message: "the chat endpoint's content filter stopped the model" };
  if (answer.trim() !== "") return undefined;
  return finishReason === "length"
    ? { code: "invalid", message: 'the chat model ran out of tokens before its first word; raise "maxAnswerTokens"' }
    : { code: "unavailable", message: "the chat model wrote nothing" };
}

function warningsOn(citations: readonly Citation[], unknown: ReadonlySet<number>, finishReason?: string): string[] {
  const listOf = (numbers: Iterable<number>): string => [...new Set(numbers)].map((each) => `[${each}]`).join(", ");
  const unsupported = citations.flatMap(({ number, supported }) => (supported ? [] : number));
  return [
    finishReason === "length" && "the chat model ran out of tokens, so the answer is cut short",
    citations.length === 0 && "the answer cites no passage",
    unknown.size > 0 && `citations that name no passage were taken out: ${listOf(unknown)}`,
    unsupported.length > 0 && `some passages do not say what they are cited for: ${listOf(unsupported)}`,
  ].filter((warning) => warning !== false);
}
