// Finds the two files of a test set in a folder with BEIR's layout.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { quote, refuse } from "../../base/errors.js";
import { unreadable } from "../../ingest/source.js";
import { errnoOf } from "../../storage/system-error.js";

const DEFAULT_SPLIT = "test";
/** Of two files with one stem, the one whose suffix comes first here is taken. */
const SUFFIXES = ["jsonl", "tsv", "csv", "txt", "json", "parquet"].flatMap((each) => [`.${each}`, `.${each}.gz`]);

export async function findQuestions(folder: string): Promise<string> {
  const name = withStem(await namesIn(folder), "queries");
  return name ? join(folder, name) : refuse(`${folder} has no queries.jsonl; name the questions' file with --queries`);
}

export async function findJudgments(folder: string, split: string | undefined): Promise<string> {
  const names = await namesIn(folder);
  const subfolder = names.find((name) => name.toLowerCase() === "qrels");
  const inSubfolder = subfolder ? await namesIn(join(folder, subfolder)) : [];
  const ofSplit = withStem(inSubfolder, split ?? DEFAULT_SPLIT);
  if (subfolder && ofSplit) return join(folder, subfolder, ofSplit);
  const only = split === undefined ? withStem(names, "qrels") : undefined;
  if (only) return join(folder, only);

  const splits = [...new Set(inSubfolder.flatMap((name) => stemOf(name) ?? []))].map(quote);
  const advice = splits.length > 0 ? `give --split ${splits.join(" or ")}` : "name the judgments' file with --qrels";
  const sought = split === undefined ? `qrels/${DEFAULT_SPLIT}.tsv or qrels.tsv` : `qrels/${split}.tsv`;
  return refuse(`${folder} has no ${sought}; ${advice}`);
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((cause: unknown) => {
    if (errnoOf(cause) !== "ENOTDIR") throw unreadable(folder, cause);
    return refuse(`${folder} is a file; give a folder, or the two files with --queries and --qrels`);
  });
}

function withStem(names: readonly string[], stem: string): string | undefined {
  const named = (suffix: string): string[] =>
    names.filter((name) => name.toLowerCase() === stem.toLowerCase() + suffix);
  return SUFFIXES.flatMap(named)[0];
}

function stemOf(name: string): string | undefined {
  const suffix = SUFFIXES.find((each) => name.toLowerCase().endsWith(each));
  return suffix && name.slice(0, -suffix.length);
}
