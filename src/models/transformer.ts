import type { InferenceSession, Tensor } from "onnxruntime-web";
import { SeracError } from "../base/errors.js";
import { batchesByLength } from "./batches.js";
import { loadModelFile } from "./load-model-file.js";
import type { OnnxRuntime } from "./onnx-runtime.js";
import type { LoadRequest } from "./protocol.js";
import type { TextTokenizer, TokenWindow } from "./token-window.js";
import { loadTokenizer } from "./tokenizer.js";

/** Padding included. */
const BATCH_TOKENS = 1_024;

/** The shape of the output for one window, when it is padded to `width` tokens. */
type OutputShape = (width: number) => number[];

/** A model's tokenizer and weights. It blocks its thread, so only an inference process has one. */
export class Transformer {
  private constructor(
    readonly model: LoadRequest,
    readonly tokenizer: TextTokenizer,
    private readonly runtime: OnnxRuntime,
    private readonly session: InferenceSession,
  ) {}

  static async load(model: LoadRequest, runtime: OnnxRuntime): Promise<Transformer> {
    const { files } = model;
    const tokenizer = await loadTokenizer(files);
    const session = await loadModelFile(files.weights, (path) =>
      runtime.api.InferenceSession.create(path, runtime.sessionOptions),
    );
    return new Transformer(model, tokenizer, runtime, session);
  }

  /** Runs windows of like length together, and yields each one's position and output, padding included. */
  async *outputs(windows: readonly TokenWindow[], shape: OutputShape): AsyncGenerator<[number, Float32Array]> {
    const lengths = windows.map(({ ids }) => ids.length);
    for (const batch of batchesByLength(lengths, BATCH_TOKENS)) {
      const rows = batch.map((position) => windows[position]!);
      const output = await this.run(rows, shape);
      const stride = output.length / batch.length;
      for (const [row, position] of batch.entries())
        yield [position, output.subarray(row * stride, (row + 1) * stride)];
    }
  }

  private async run(rows: readonly TokenWindow[], shape: OutputShape): Promise<Float32Array> {
    const width = Math.max(...rows.map(({ ids }) => ids.length));
    // Padding is masked out, so its token id does not matter.
    const padded = (valuesOf: (window: TokenWindow) => readonly number[]): Tensor => {
      const data = new BigInt64Array(rows.length * width);
      rows.forEach((window, row) => data.set(valuesOf(window).map(BigInt), row * width));
      return new this.runtime.api.Tensor("int64", data, [rows.length, width]);
    };
    const outputs = await this.session.run({
      input_ids: padded(({ ids }) => ids),
      attention_mask: padded(({ ids }) => ids.map(() => 1)),
      ...(this.session.inputNames.includes("token_type_ids") && {
        token_type_ids: padded(({ typeIds }) => typeIds ?? []),
      }),
    });
    const { data, dims, type } = outputs[this.session.outputNames[0]!]!;
    const needed = [rows.length, ...shape(width)];
    if (data instanceof Float32Array && dims.join() === needed.join()) return data;
    throw new SeracError(
      "unavailable",
      `the model file "${this.model.files.weights}" gives ${type} [${dims.join(", ")}] where float32 ` +
        `[${needed.join(", ")}] is needed; it belongs to another model, so replace it`,
    );
  }
}
