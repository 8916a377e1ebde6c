// What the turns before a question add to its search and to its prompt.
import type { ChatMessage } from "../models/chat/chat-model.js";
import { CitationMarks } from "./citation-marks.js";
import { estimateTokens, lengthWithin } from "./token-estimate.js";

const HISTORY_TOKENS = 2000;
const EARLIER_QUESTIONS = 2;
const EARLIER_QUESTION_TOKENS = 100;

/** "Who fixed it?" finds nothing by itself. Undefined if nothing was asked before. */
export function questionInContext(question: string, history: readonly ChatMessage[]): string | undefined {
  const earlier = history.filter(({ role, content }) => role === "user" && content.trim() !== "");
  const recent = earlier.slice(-EARLIER_QUESTIONS).map(({ content }) => beginning(content, EARLIER_QUESTION_TOKENS));
  // The newest first, since a model's window drops the end.
  return recent.length > 0 ? [question, ...recent.reverse()].join("\n") : undefined;
}

/** The newest turns that fit. Earlier answers lose their citations, whose numbers now stand for other passages. */
export function recentTurns(history: readonly ChatMessage[]): ChatMessage[] {
  const turns: ChatMessage[] = [];
  let room = HISTORY_TOKENS;
  for (const { role, content: whole } of history.toReversed()) {
    const kept = beginning(whole, HISTORY_TOKENS / 2);
    if ((room -= estimateTokens(kept)) < 0) break;
    const content = role === "assistant" ? withoutCitations(kept) : kept;
    if (content.trim() !== "") turns.push({ role, content });
  }
  return turns.reverse();
}

function withoutCitations(answer: string): string {
  const marks = new CitationMarks(0);
  return marks.push(answer) + marks.end();
}

function beginning(text: string, tokens: number): string {
  return text.slice(0, lengthWithin(text, tokens)).toWellFormed();
}
