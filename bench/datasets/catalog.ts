// The data sets that the suites share. Each is made once, and kept as files under .cache.
import { join } from "node:path";
import { cachedVectors } from "../../dist/bench/data/cached-vectors.js";
import type { Dataset, VectorFile } from "../../dist/bench/data/dataset.js";
import { makeSynthetic } from "../../dist/bench/data/synthetic.js";
import { DEFAULT_MODEL, Models } from "../../dist/models/models.js";
import { CACHE_FOLDER, VECTORS_FOLDER } from "../paths.js";
import type { SuiteContext } from "../suite.js";
import { loadDebianTexts } from "./debian-texts.js";
import { embedPassages, TEXTS_PER_FILE } from "./embeddings.js";
import { FASHION, readFashionImages } from "./fashion-mnist.js";

export const TEXT_ROWS = 100_000;
export const SYNTHETIC_ROWS = 1_000_000;
const SYNTHETIC_DIMENSION = 768;
const QUERY_COUNT = 1000;

type Source = Partial<Pick<SuiteContext, "datasets" | "onProgress">>;

/** Passages of Debian's dictionary and manuals, embedded by the default model. Only those asked for are embedded. */
export async function textDataset({ datasets, onProgress }: Source, rowLimit = TEXT_ROWS): Promise<Dataset> {
  const models = new Models({ cacheFolder: join(CACHE_FOLDER, "models") });
  const embedder = models.embedder(DEFAULT_MODEL);
  let texts: string[] | undefined;
  async function* embed(from: number, to: number): AsyncGenerator<Float32Array> {
    onProgress?.(`Embedding ${to - from} passages; the first time, a hundred thousand take minutes`);
    texts ??= loadDebianTexts(2 * QUERY_COUNT + TEXT_ROWS, datasets).map(({ text }) => text);
    // The batches are the same whatever the limit, so each is embedded once.
    for (let first = from - (from % TEXTS_PER_FILE); first < to; first += TEXTS_PER_FILE) {
      const vectors = await embedPassages(embedder, texts.slice(first, first + TEXTS_PER_FILE));
      yield Float32Array.from(vectors.slice(Math.max(0, from - first), to - first).flatMap((vector) => [...vector]));
    }
  }
  const part = (name: string, from: number, count: number): Promise<VectorFile> =>
    cachedVectors(join(VECTORS_FOLDER, `text-${DEFAULT_MODEL}`, name), { count, dimension: embedder.dimension }, () =>
      embed(from, from + count),
    );
  try {
    return {
      name: "Text embeddings",
      isSynthetic: false,
      metric: "cosine",
      tuningQueries: await part("tuning", 0, QUERY_COUNT),
      queries: await part("queries", QUERY_COUNT, QUERY_COUNT),
      rows: await part("rows", 2 * QUERY_COUNT, Math.min(rowLimit, TEXT_ROWS)),
    };
  } finally {
    await models.close();
  }
}

/** The training images are the rows. The first thousand test images are the queries, and the next are for tuning. */
export async function fashionDataset({ datasets }: Source, rowLimit: number = FASHION.rows): Promise<Dataset> {
  const { dimension } = FASHION;
  const part = (name: string, split: "train" | "t10k", from: number, count: number): Promise<VectorFile> =>
    cachedVectors(join(VECTORS_FOLDER, "fashion-mnist", name), { count, dimension }, () => [
      new Float32Array(readFashionImages(split, datasets).subarray(from * dimension, (from + count) * dimension)),
    ]);
  return {
    name: "Fashion-MNIST",
    isSynthetic: false,
    metric: "euclidean",
    rows: await part("rows", "train", 0, Math.min(rowLimit, FASHION.rows)),
    tuningQueries: await part("tuning", "t10k", QUERY_COUNT, QUERY_COUNT),
    queries: await part("queries", "t10k", 0, QUERY_COUNT),
  };
}

export function syntheticDataset({ onProgress }: Source, rowLimit = SYNTHETIC_ROWS): Promise<Dataset> {
  onProgress?.(`Making ${rowLimit} synthetic rows, unless they are cached`);
  return makeSynthetic(rowLimit, SYNTHETIC_DIMENSION, VECTORS_FOLDER);
}
