import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { asBuffer } from "../../src/base/bytes.js";
import { seededRandom } from "../../src/base/random.js";
import { DEFAULT_RERANKER } from "../../src/models/catalog.js";

const SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"];
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const DIGITS = [..."0123456789"];

const MARKER = "relevant";
/** Small enough that a window full of markers still scores below 1. */
const LOGIT_PER_MARKER = 1 / 16;

/**
 * Writes two models that need no download into `folder`, and returns `folder`, to be passed as `modelFolder`.
 *
 * The embedder lies in the folder itself. It cuts words into pieces of up to three letters and gives each piece a
 * random vector. So texts that share words come out close, and it knows nothing of meaning or of word order. Letters
 * outside a to z are all one unknown token.
 *
 * The reranker lies in the subfolder named after the default one. It knows only the word "relevant": the more often a
 * passage says it, the higher the score, which is exactly `tinyRerankScore`. Passages without it tie. Each word or
 * punctuation mark is one token, and a query and a passage together have room for 509.
 */
export async function writeTinyModel(folder: string, dimension = 384): Promise<string> {
  const pieces = wordPieces();
  const vocabulary = [...SPECIAL_TOKENS, ...pieces, ...pieces.map((piece) => `##${piece}`)];
  await writeModel(folder, vocabulary, embedderFor(vocabulary, dimension));
  const words = [...SPECIAL_TOKENS, MARKER];
  await writeModel(join(folder, DEFAULT_RERANKER), words, rerankerFor(words));
  return folder;
}

/** The stand-in reranker's score, given how often the passage and the query say "relevant". 0.5 if neither does. */
export function tinyRerankScore(timesInPassage: number, timesInQuery = 0): number {
  return 1 / (1 + Math.exp((timesInQuery - timesInPassage) * LOGIT_PER_MARKER));
}

async function writeModel(folder: string, vocabulary: string[], weights: Buffer): Promise<void> {
  await mkdir(join(folder, "onnx"), { recursive: true });
  await writeFile(join(folder, "tokenizer_config.json"), JSON.stringify({ tokenizer_class: "BertTokenizer" }));
  await writeFile(join(folder, "tokenizer.json"), JSON.stringify(tokenizerFor(vocabulary)));
  await writeFile(join(folder, "onnx", "model.onnx"), weights);
}

function wordPieces(): string[] {
  const extend = (starts: string[], ends: string[]): string[] => starts.flatMap((a) => ends.map((b) => a + b));
  const upToThree = (alphabet: string[]): string[] => {
    const pairs = extend(alphabet, alphabet);
    return [...alphabet, ...pairs, ...extend(pairs, alphabet)];
  };
  return [...upToThree(LETTERS), ...upToThree(DIGITS)];
}

function tokenizerFor(vocabulary: string[]): object {
  const special = (id: string): object => ({ SpecialToken: { id, type_id: 0 } });
  return {
    // The real file has settings like these, which an embedder must not follow.
    truncation: { direction: "Right", max_length: 16, strategy: "LongestFirst", stride: 0 },
    padding: { strategy: { Fixed: 16 }, direction: "Right", pad_id: 0, pad_type_id: 0, pad_token: "[PAD]" },
    added_tokens: SPECIAL_TOKENS.map((content, id) => ({ id, content, special: true, normalized: false })),
    normalizer: { type: "BertNormalizer", clean_text: true, handle_chinese_chars: true, lowercase: true },
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: {
      type: "TemplateProcessing",
      single: [special("[CLS]"), { Sequence: { id: "A", type_id: 0 } }, special("[SEP]")],
    },
    decoder: { type: "WordPiece", prefix: "##" },
    model: {
      type: "WordPiece",
      unk_token: "[UNK]",
      continuing_subword_prefix: "##",
      vocab: Object.fromEntries(vocabulary.map((token, id) => [token, id])),
    },
  };
}

// ONNX's codes for element types.
const FLOAT = 1;
const INT64 = 7;
const FACTORS = 200;

/**
 * A token's vector is the product of one row from each of two small tables of random signs. That gives each of
 * 39,000 tokens a direction of its own in 1 MB, where a plain table would take 60.
 */
function embedderFor(vocabulary: string[], dimension: number): Buffer {
  const random = seededRandom(1);
  const signs = (name: string): Buffer => {
    const values = Float32Array.from({ length: FACTORS * dimension }, () => (random() < 0.5 ? -1 : 1));
    return constant(name, [FACTORS, dimension], values);
  };
  const perToken = (name: string, rowOf: (id: number) => number): Buffer => {
    const rows = BigInt64Array.from(vocabulary, (_, id) => BigInt(rowOf(id)));
    return constant(name, [vocabulary.length], rows);
  };
  // Tokens that all texts have count for little. Padding counts in full, so that pooling over it shows.
  const weights = Float32Array.from(vocabulary, (_, id) => (id > 0 && id < SPECIAL_TOKENS.length ? 0.1 : 1));
  const graph = [
    operator("Gather", ["low_rows", "input_ids"], "low_row"),
    operator("Gather", ["high_rows", "input_ids"], "high_row"),
    operator("Gather", ["low_signs", "low_row"], "low"),
    operator("Gather", ["high_signs", "high_row"], "high"),
    operator("Gather", ["weights", "input_ids"], "weight"),
    operator("Mul", ["low", "high"], "direction"),
    operator("Mul", ["direction", "weight"], "last_hidden_state"),
    perToken("low_rows", (id) => id % FACTORS),
    perToken("high_rows", (id) => Math.floor(id / FACTORS)),
    signs("low_signs"),
    signs("high_signs"),
    constant("weights", [vocabulary.length, 1], weights),
  ];
  return onnxModel(graph, port("last_hidden_state", FLOAT, ["batch", "tokens", dimension]));
}

/** Sums the tokens' weights, those of the query negated. Padding has a weight, so that a wrong mask shows. */
function rerankerFor(vocabulary: string[]): Buffer {
  const weights = Float32Array.from(vocabulary, (token) =>
    token === MARKER || token === "[PAD]" ? LOGIT_PER_MARKER : 0,
  );
  const graph = [
    operator("Gather", ["weights", "input_ids"], "weight"),
    operator("Gather", ["signs", "token_type_ids"], "sign"),
    operator("Gather", ["switches", "attention_mask"], "switch"),
    operator("Mul", ["weight", "sign"], "signed"),
    operator("Mul", ["signed", "switch"], "masked"),
    operator("ReduceSum", ["masked", "token_axis"], "logits"),
    constant("weights", [vocabulary.length], weights),
    constant("signs", [2], Float32Array.of(-1, 1)),
    constant("switches", [2], Float32Array.of(0, 1)),
    constant("token_axis", [1], BigInt64Array.of(1n)),
  ];
  return onnxModel(graph, port("logits", FLOAT, ["batch", 1]));
}

/** A ModelProto: 1 format version, 7 graph, 8 operator set. Its GraphProto: 2 name, 11 inputs, 12 outputs. */
function onnxModel(parts: Buffer[], output: Buffer[]): Buffer {
  const inputs = ["input_ids", "attention_mask", "token_type_ids"].map((name) =>
    field(11, port(name, INT64, ["batch", "tokens"])),
  );
  const graph = [...parts, field(2, "tiny"), ...inputs, field(12, output)];
  return Buffer.concat([field(1, 8), field(7, graph), field(8, [field(2, 13)])]);
}

/** A graph's NodeProto: 1 inputs, 2 output, 4 operator. */
function operator(type: string, inputs: string[], output: string): Buffer {
  return field(1, [...inputs.map((input) => field(1, input)), field(2, output), field(4, type)]);
}

/** A graph's TensorProto: 1 shape, 2 element type, 8 name, 9 bytes. */
function constant(name: string, shape: number[], values: Float32Array | BigInt64Array): Buffer {
  const type = values instanceof Float32Array ? FLOAT : INT64;
  const sizes = shape.map((size) => field(1, size));
  return field(5, [...sizes, field(2, type), field(8, name), field(9, [asBuffer(values)])]);
}

/** A ValueInfoProto: 1 name, 2 type, which nests an element type and a shape of fixed or named sizes. */
function port(name: string, type: number, shape: (number | string)[]): Buffer[] {
  const sizes = shape.map((size) => field(1, [field(typeof size === "number" ? 1 : 2, size)]));
  return [field(1, name), field(2, [field(1, [field(1, type), field(2, sizes)])])];
}

/** One Protocol Buffers field: an integer, a string, or a nested message. */
function field(number: number, value: number | string | Buffer[]): Buffer {
  if (typeof value === "number") return Buffer.from([...varint(number * 8), ...varint(value)]);
  const bytes = typeof value === "string" ? Buffer.from(value) : Buffer.concat(value);
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}
