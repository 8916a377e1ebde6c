// What the turns before a question add to its search and to its prompt.
import type { ChatMessage } from "../models/chat/chat-model.js";
import { estimateTokens, lengthWithin } from "./token-estimate.js";

const HISTORY_TOKENS = 2000;
const EARLIER_QUESTIONS = 2;
const EARLIER_QUESTION_TOKENS = 100;
const OLD_CITATION = / ?\[\d{1,3}\]/g;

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
    const content = beginning(role === "assistant" ? whole.replace(OLD_CITATION, "") : whole, HISTORY_TOKENS / 2);
    if ((room -= estimateTokens(content)) < 0) break;
    if (content.trim() !== "") turns.push({ role, content });
  }
  return turns.reverse();
}

function beginning(text: string, tokens: number): string {
  return text.slice(0, lengthWithin(text, tokens)).toWellFormed();
}
