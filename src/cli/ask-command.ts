import { type Command, Option } from "commander";
import { DEFAULT_TOP_K } from "../engine/operations.js";
import { type AnswerRequest, DEFAULT_MAX_TOKENS } from "../engine/rag-operations.js";
import { LIMITS } from "../vectors/limits.js";
import type { IndexName } from "../vectors/root.js";
import { examples } from "./examples.js";
import { addChatFlags, addIndexFlags, type IndexFlags, wholeNumber } from "./flags.js";
import { addConditionFlags, numberOf, type QueryFlags } from "./query-flags.js";

export interface AskFlags
  extends IndexFlags, Omit<AnswerRequest, keyof IndexName>, Pick<QueryFlags, "param" | "json"> {}

export function addAskCommand(program: Command): void {
  const tokens = wholeNumber(1, LIMITS.passageTokens);
  addChatFlags(addConditionFlags(addIndexFlags(program.command("ask"))))
    .description("answer a question from an index, with citations; with no chat model, show the best passages")
    .argument("<question>", "in quotes")
    .addOption(new Option("--mode <mode>", "hybrid by default").choices(["vector", "keyword", "hybrid"]))
    .option("--top-k <number>", "how many rows to make passages of", wholeNumber(1, LIMITS.passages), DEFAULT_TOP_K)
    .option("--max-tokens <number>", "the budget for the passages", tokens, DEFAULT_MAX_TOKENS)
    .option("--max-answer-tokens <number>", "the most that the chat model may write", tokens)
    .option("--rerank", "order and judge the passages by a cross-encoder")
    .option("--min-relevance <number>", "below this, nothing is relevant; 0 answers anyway", (text) =>
      numberOf(text, "0.3"),
    )
    .option("--instructions <text>", "tell the chat model how to answer")
    .option("--as-of <when>", "ask the past: an ISO time, a snapshot id or a tag")
    .option("--json", "print the reply of POST /v1/answer")
    .hook("preAction", refuseChatOfServer)
    .addHelpText(
      "after",
      examples(
        'serac ask "why did the database run out of connections?" --index demo/incidents',
        `serac ask "which certificates expired?" --index demo/incidents --where "customer = 'acme'" --chat-url http://127.0.0.1:8080/v1`,
      ),
    )
    .action(async (text: string, flags: AskFlags) => (await import("./ask.js")).ask(text, flags));
}

/** No request can name a chat model, so the flag would be ignored without a word. */
function refuseChatOfServer(command: Command): void {
  const isGiven = ["chatUrl", "chatModel", "chatTimeout"].some((name) => command.getOptionValueSource(name) === "cli");
  if (isGiven && command.getOptionValue("endpoint") !== undefined)
    command.error('error: a server uses its own chat model; give the --chat flags to "serac serve"');
}
