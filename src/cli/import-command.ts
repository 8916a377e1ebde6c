import { type Command, InvalidArgumentError, Option } from "commander";
import type { SourceName } from "../import/source.js";
import { LANGUAGES } from "../text/language.js";
import { examples } from "./examples.js";
import { addIndexFlags, type IndexFlags, parseUrl, wholeNumber } from "./flags.js";

const DEFAULT_PARALLEL = 4;
/** AWS lists an index in no more segments than this. */
const MAX_PARALLEL = 16;
const INDEX_ARN = /^arn:aws[a-z0-9-]*:s3vectors:([a-z0-9-]+):\d+:bucket\/[^/]+\/index\/[^/]+$/;

export interface ImportFlags extends IndexFlags {
  readonly sourceEndpoint?: string;
  readonly sourceRegion?: string;
  readonly text?: string;
  readonly language?: string;
  readonly model?: string;
  readonly parallel: number;
  readonly restart?: boolean;
  readonly json?: boolean;
}

export function addImportCommand(program: Command): void {
  addIndexFlags(program.command("import"))
    .description("copy an index from S3 Vectors; after an interruption, the same command goes on")
    .argument("<source>", "the index to copy: bucket/index, or its ARN", parseSource)
    .option("--source-endpoint <url>", "an S3 Vectors server other than AWS", parseUrl)
    .option("--source-region <region>", "by default the ARN's, AWS_REGION or the profile's", parseRegion)
    .option("--text <key>", "the metadata key that holds a row's text, for keyword search in a new index")
    .addOption(new Option("--language <name>", "of the text; by default the source's, or english").choices(LANGUAGES))
    .option("--model <name>", "the model that made the vectors, so that a new index can be searched by text")
    .option("--parallel <count>", "how many pages are copied at once", wholeNumber(1, MAX_PARALLEL), DEFAULT_PARALLEL)
    .option("--restart", "copy everything, whatever an earlier run has done")
    .option("--json", "print the counts as JSON")
    .addHelpText(
      "after",
      examples(
        "serac import media/movies --index media/movies --source-region eu-west-1",
        "serac import arn:aws:s3vectors:us-east-1:111122223333:bucket/rag/index/docs --index rag/docs --text _page_content",
        "serac import demo/incidents --source-endpoint http://127.0.0.1:7420 --index demo/incidents --store ./copy",
      ),
    )
    .action(async (source: SourceName, flags: ImportFlags) => {
      const sourceRegion = flags.sourceRegion ?? ("arn" in source ? INDEX_ARN.exec(source.arn)?.[1] : undefined);
      await (await import("./import.js")).runImport(source, { ...flags, sourceRegion });
    });
}

/** The source judges its own names. */
function parseSource(text: string): SourceName {
  if (INDEX_ARN.test(text)) return { arn: text };
  const [, bucket, index] = /^([^/:]+)\/([^/:]+)$/.exec(text) ?? [];
  if (bucket && index) return { bucket, index };
  throw new InvalidArgumentError(
    "Give bucket/index, or arn:aws:s3vectors:<region>:<account>:bucket/<bucket>/index/<index>.",
  );
}

/** It becomes part of a host's name. */
function parseRegion(text: string): string {
  if (/^[a-z0-9]+(-[a-z0-9]+)*$/.test(text)) return text;
  throw new InvalidArgumentError("Give a region such as us-east-1.");
}
