// The files in which sentence-transformers records how a model's vectors are made.
import { join } from "node:path";
import { z } from "zod";
import { quote, refuse } from "../../base/errors.js";
import { isFile } from "../model-files.js";
import { readJsonFile } from "./settings.js";

/** What a folder says of its model. */
export interface FolderDefaults {
  /** As sentence-transformers names them. With several, their vectors are joined end to end. */
  readonly poolings: readonly string[];
  readonly poolsPrefix: boolean;
  readonly lowersCase: boolean;
  readonly dimension: number | undefined;
  readonly windowTokens: number | undefined;
  /** The most that the weights can take. */
  readonly positions: number | undefined;
  readonly queryPrefix: string;
  readonly passagePrefix: string;
}

const COUNT = z.int().positive().nullish();
const MODULES = z.array(z.object({ type: z.string(), path: z.string() }));
const POOLING = z.looseObject({
  pooling_mode: z.union([z.string(), z.array(z.string())]).optional(),
  include_prompt: z.boolean().optional(),
});
const WINDOW = z.object({ max_seq_length: COUNT, do_lower_case: z.boolean().optional() });
const PROMPTS = z.object({
  prompts: z.record(z.string(), z.string().nullable()).optional(),
  default_prompt_name: z.string().nullish(),
});
const NETWORK = z.object({ hidden_size: COUNT, dim: COUNT, max_position_embeddings: COUNT });
// A tokenizer with no limit gives 1e30.
const TOKENIZER = z.object({ model_max_length: COUNT.catch(undefined) });
const KNOWN_MODULE = /\.(Transformer|Pooling|Normalize)$/;
const POOLING_FLAG = /^pooling_mode_(.+?)(?:_tokens?)?$/;

export async function readFolderDefaults(folder: string): Promise<FolderDefaults> {
  const modules = (await read(join(folder, "modules.json"), MODULES)) ?? [];
  const foreign = modules.find(({ type }) => !KNOWN_MODULE.test(type));
  if (foreign)
    refuse(
      `its modules.json has the step ${quote(foreign.type)}, which Serac cannot run; serve this model from an endpoint`,
    );
  const poolingFolder = modules.find(({ type }) => type.endsWith(".Pooling"))?.path ?? "1_Pooling";
  const pooling = (await read(join(folder, poolingFolder, "config.json"), POOLING)) ?? {};
  const window = await read(join(folder, "sentence_bert_config.json"), WINDOW);
  const network = await read(join(folder, "config.json"), NETWORK);
  const tokenizer = await read(join(folder, "tokenizer_config.json"), TOKENIZER);
  const named = await read(join(folder, "config_sentence_transformers.json"), PROMPTS);

  const prompts = new Map(Object.entries(named?.prompts ?? {}));
  const promptOf = (...names: string[]): string =>
    [...names, named?.default_prompt_name ?? ""].map((name) => prompts.get(name)).find(Boolean) ?? "";
  const flagged = Object.entries(pooling).flatMap(([key, on]) => (on === true && POOLING_FLAG.exec(key)?.[1]) || []);
  const positions = network?.max_position_embeddings ?? undefined;
  const tokenizerLimit = tokenizer?.model_max_length ?? undefined;
  return {
    poolings: pooling.pooling_mode === undefined ? flagged : [pooling.pooling_mode].flat(),
    poolsPrefix: pooling.include_prompt ?? true,
    lowersCase: window?.do_lower_case ?? false,
    dimension:
      network?.hidden_size ??
      network?.dim ??
      COUNT.catch(undefined).parse(pooling.word_embedding_dimension ?? pooling.embedding_dimension) ??
      undefined,
    windowTokens: window?.max_seq_length ?? (tokenizerLimit && Math.min(tokenizerLimit, positions ?? Infinity)),
    positions,
    queryPrefix: promptOf("query"),
    passagePrefix: promptOf("document", "passage", "corpus"),
  };
}

async function read<Shape extends z.ZodType>(path: string, shape: Shape): Promise<z.output<Shape> | undefined> {
  if (!(await isFile(path))) return undefined;
  const result = shape.safeParse(await readJsonFile(path));
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  return refuse(`"${path}" is malformed at ${issue.path.join(".") || "its top level"}: ${issue.message}`);
}
