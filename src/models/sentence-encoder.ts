import { readFile } from "node:fs/promises";
import { Tokenizer } from "@huggingface/tokenizers";
import type { InferenceSession, Tensor } from "onnxruntime-web";
import { messageOf, SeracError } from "../base/errors.js";
import { batchesByLength } from "./batches.js";
import type { OnnxRuntime } from "./onnx-runtime.js";
import type { Embedded, LoadRequest } from "./protocol.js";
import { type TextTokenizer, tokenWindow } from "./token-window.js";

/** Padding included. */
const BATCH_TOKENS = 512;

/** A tokenizer and a transformer, with mean pooling. It blocks its thread, so only the embedding process has one. */
export class SentenceEncoder {
  private constructor(
    private readonly model: LoadRequest,
    private readonly runtime: OnnxRuntime,
    private readonly tokenizer: TextTokenizer,
    private readonly session: InferenceSession,
  ) {}

  static async load(model: LoadRequest, runtime: OnnxRuntime): Promise<SentenceEncoder> {
    const { files } = model;
    const config = await loadFile(files.tokenizerConfig, readJson);
    const tokenizer = await loadFile<TextTokenizer>(
      files.tokenizer,
      async (path) => new Tokenizer(await readJson(path), config),
    );
    const session = await loadFile(files.weights, (path) =>
      runtime.api.InferenceSession.create(path, runtime.sessionOptions),
    );
    return new SentenceEncoder(model, runtime, tokenizer, session);
  }

  async embed(texts: readonly string[]): Promise<Embedded> {
    const { dimension, windowTokens } = this.model;
    const windows = texts.map((text) => tokenWindow(this.tokenizer, text, windowTokens));
    const lengths = windows.map(({ ids }) => ids.length);
    const values = new Float32Array(texts.length * dimension);
    for (const batch of batchesByLength(lengths, BATCH_TOKENS)) {
      const states = await this.tokenStates(batch.map((position) => windows[position]!.ids));
      const stride = states.length / batch.length;
      batch.forEach((position, row) => {
        const unpadded = states.subarray(row * stride, row * stride + lengths[position]! * dimension);
        values.set(normalizedMean(unpadded, dimension), position * dimension);
      });
    }
    return { values, truncated: Uint8Array.from(windows, ({ truncated }) => Number(truncated)) };
  }

  /** The model's output, as [row][token][dimension], with every row padded to the longest. */
  private async tokenStates(rows: readonly (readonly number[])[]): Promise<Float32Array> {
    const width = Math.max(...rows.map((row) => row.length));
    // Padding is masked out, so its token id does not matter.
    const padded = (valueOf: (id: number) => number): Tensor => {
      const data = new BigInt64Array(rows.length * width);
      rows.forEach((ids, row) => ids.forEach((id, column) => (data[row * width + column] = BigInt(valueOf(id)))));
      return new this.runtime.api.Tensor("int64", data, [rows.length, width]);
    };
    const outputs = await this.session.run({
      input_ids: padded((id) => id),
      attention_mask: padded(() => 1),
      ...(this.session.inputNames.includes("token_type_ids") && { token_type_ids: padded(() => 0) }),
    });
    const { data, dims, type } = outputs[this.session.outputNames[0]!]!;
    const needed = [rows.length, width, this.model.dimension];
    if (data instanceof Float32Array && dims.join() === needed.join()) return data;
    throw new SeracError(
      "invalid",
      `the model file "${this.model.files.weights}" gives ${type} [${dims.join(", ")}] where float32 ` +
        `[${needed.join(", ")}] is needed; it belongs to another model, so replace it`,
    );
  }
}

/** The mean of the rows of `states`, scaled to unit length. Scaling the sum gives the same direction. */
function normalizedMean(states: Float32Array, dimension: number): Float64Array {
  const sum = new Float64Array(dimension);
  for (let start = 0; start < states.length; start += dimension) {
    for (let i = 0; i < dimension; i++) sum[i]! += states[start + i]!;
  }
  const norm = Math.sqrt(sum.reduce((total, value) => total + value * value, 0));
  return sum.map((value) => value / norm);
}

async function readJson(path: string): Promise<object> {
  return JSON.parse(await readFile(path, "utf8"));
}

async function loadFile<Result>(path: string, load: (path: string) => Promise<Result>): Promise<Result> {
  try {
    return await load(path);
  } catch (error) {
    throw new SeracError(
      "corrupt",
      `cannot load the model file "${path}": ${messageOf(error)}; replace it with a whole copy ` +
        "(a clone made without Git LFS holds only a pointer to a large file)",
    );
  }
}
