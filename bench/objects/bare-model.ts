// The peer of the pipeline: ONNX Runtime alone, given token ids that are ready and sorted by length.
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type * as Ort from "onnxruntime-web";
import { systemRuntime } from "../../dist/base/runtime.js";
import { DEFAULT_MODEL, modelNamed } from "../../dist/models/catalog.js";
import { filesInCache } from "../../dist/models/model-files.js";
import { loadTokenizer } from "../../dist/models/tokenizer.js";
import { CACHE_FOLDER } from "../paths.js";

export interface BareModel {
  readonly batchSize: number;
  /** Embeds all the texts, and returns the time taken. */
  timeMs(): Promise<number>;
}

/** As many as Serac gives a model. */
const THREADS = Math.min(4, availableParallelism());
const BATCH_SIZES = [1, 2, 4, 8, 32];
const TRIAL_TEXTS = 96;

/** The model must be in the cache. It gets the batch size at which it is fastest on a sample. */
export async function loadBareModel(texts: readonly string[]): Promise<BareModel> {
  process.env.ORT_DISABLE_TELEMETRY = "1";
  const { InferenceSession, Tensor }: typeof Ort = createRequire(import.meta.url)("onnxruntime-node");
  const cache = {
    cacheFolder: join(CACHE_FOLDER, "models"),
    runtime: systemRuntime,
    signal: new AbortController().signal,
  };
  const hubEndpoint = process.env.HF_ENDPOINT || "https://huggingface.co";
  const files = await filesInCache(modelNamed("embedder", DEFAULT_MODEL), { ...cache, hubEndpoint });
  const tokenizer = await loadTokenizer(files);
  const session = await InferenceSession.create(files.weights, { intraOpNumThreads: THREADS });
  const all = texts.map((text) => tokenizer.encode(text).ids).sort((a, b) => a.length - b.length);

  const feedsOf = (rows: number[][]): Ort.InferenceSession.FeedsType => {
    const width = rows.at(-1)!.length;
    const tensor = (valueOf: (id: number) => number): Ort.Tensor => {
      const data = new BigInt64Array(rows.length * width);
      rows.forEach((ids, row) => data.set(ids.map(valueOf).map(BigInt), row * width));
      return new Tensor("int64", data, [rows.length, width]);
    };
    return { input_ids: tensor((id) => id), attention_mask: tensor(() => 1), token_type_ids: tensor(() => 0) };
  };
  const time = async (rows: number[][], size: number): Promise<number> => {
    const batches = Array.from({ length: Math.ceil(rows.length / size) }, (_, i) =>
      feedsOf(rows.slice(i * size, (i + 1) * size)),
    );
    const startedAt = performance.now();
    for (const feeds of batches) await session.run(feeds);
    return performance.now() - startedAt;
  };

  const sample = all.slice(all.length / 2, all.length / 2 + TRIAL_TEXTS);
  const trials: [size: number, ms: number][] = [];
  for (const size of [...BATCH_SIZES, ...BATCH_SIZES]) trials.push([size, await time(sample, size)]);
  const [batchSize] = trials.reduce((best, each) => (each[1] < best[1] ? each : best));
  return { batchSize, timeMs: () => time(all, batchSize) };
}
