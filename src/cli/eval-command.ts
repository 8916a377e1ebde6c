import { type Command, Option } from "commander";
import type { JsonObject } from "../base/json.js";
import { DEFAULT_TOP_K, type QueryMode } from "../engine/operations.js";
import type { Selector } from "../query/selector.js";
import { LIMITS } from "../vectors/limits.js";
import type { IndexName } from "../vectors/root.js";
import { someOf } from "./bench-flags.js";
import { examples } from "./examples.js";
import { addEndpointFlags, addIndexName, type IndexFlags, wholeNumber } from "./flags.js";
import { fileOptions } from "./ingest-flags.js";
import { addConditionFlags } from "./query-flags.js";

export interface EvalFlags extends Omit<IndexFlags, "index">, Omit<Selector, "params"> {
  readonly index: readonly IndexName[];
  readonly queries?: string;
  readonly qrels?: string;
  readonly split?: string;
  readonly encoding?: string;
  readonly mode?: readonly QueryMode[];
  readonly rerank?: boolean;
  readonly topK: number;
  readonly idField?: string;
  readonly samples?: number;
  readonly param?: JsonObject;
  readonly json?: boolean;
  readonly perQuestion?: boolean;
}

export const MODES = ["vector", "keyword", "hybrid"] as const;

export function addEvalCommand(program: Command): void {
  const command = addEndpointFlags(program.command("eval"))
    .requiredOption("--index <bucket/index>", "such as demo/incidents; repeat it to compare several", addIndexName)
    .description("measure nDCG, recall and MRR on questions whose relevant documents are known")
    .argument("[folder]", "holds queries.jsonl, and qrels/test.tsv or qrels.tsv, as in BEIR")
    .option("--queries <file>", "the questions: _id and text")
    .option("--qrels <file>", "the judgments: query-id, corpus-id and score")
    .addOption(new Option("--split <name>", "judge by qrels/<name>.tsv; by default test").conflicts("qrels"))
    .addOption(fileOptions().find((option) => option.name() === "encoding")!)
    .option("--mode <modes>", `some of ${MODES.join(",")}; by default all that apply`, addModes)
    .option("--rerank", "also measure the last of those modes with the cross-encoder")
    .option("--top-k <number>", "how many documents count", wholeNumber(1, LIMITS.rerankCandidates), DEFAULT_TOP_K)
    .option("--id-field <field>", "what a judged id names; by default _key or source, whichever fits more")
    .option("--samples <number>", "ask only so many questions, at even steps", wholeNumber(1, Number.MAX_SAFE_INTEGER));
  addConditionFlags(command)
    .option("--json", "print the report as JSON")
    .option("--per-question", "with --json, add each question's scores and ranking")
    .addHelpText(
      "after",
      examples(
        "serac eval scifact/ --index beir/scifact",
        "serac eval questions/ --index team/chunks-128 --index team/chunks-256 --mode hybrid --rerank",
        `serac eval --queries asked.csv --qrels judged.csv --index demo/incidents --where "customer = 'acme'"`,
        "serac eval nfcorpus/ --split dev --index beir/nfcorpus --top-k 100 --json --per-question",
      ),
    )
    .hook("preAction", checkFlags)
    .action(async (folder: string | undefined, flags: EvalFlags) => (await import("./eval.js")).runEval(folder, flags));
}

function addModes(text: string, earlier: readonly QueryMode[] = []): QueryMode[] {
  return someOf(MODES)([...earlier, text].join());
}

function checkFlags(command: Command): void {
  const { queries, qrels, json, perQuestion, index } = command.opts<EvalFlags>();
  const [folder] = command.args;
  const hasBoth = queries !== undefined && qrels !== undefined;
  if (folder === undefined && !hasBoth) command.error("error: give a folder, or both --queries and --qrels");
  if (folder !== undefined && hasBoth) command.error("error: with --queries and --qrels, give no folder");
  if (perQuestion && !json) command.error("error: --per-question needs --json");
  const names = new Set(index.map((name) => `${name.bucket}/${name.index}`));
  if (names.size < index.length) command.error("error: give each --index once");
}
