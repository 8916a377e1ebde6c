import { basename, join } from "node:path";
import { quote, refuse } from "../../base/errors.js";
import type { Metric } from "../../kernels/metric.js";
import { LIMITS } from "../../vectors/limits.js";
import type { Dataset } from "./dataset.js";
import type { Container, Matrix } from "./formats/container.js";
import { openContainer } from "./formats/open-container.js";
import { checkedBlocks, HeldOut, type QueryFiles } from "./split-matrix.js";
import { writeVectorFile } from "./vector-file.js";

/** Recall is measured on the ten nearest. */
const MIN_ROWS = 10;
const QUERY_COUNT = 1000;
/** By default, each set of queries that is held out takes at most one row in so many. */
const ROWS_PER_QUERY = 20;
/** What ann-benchmarks calls the rows and the queries. */
const [TRAIN, TEST] = ["train", "test"];
const METRICS = new Map<string, Metric>([
  ["euclidean", "euclidean"],
  ["angular", "cosine"],
  ["cosine", "cosine"],
  ["dot", "dot"],
  ["ip", "dot"],
]);

export interface UserData {
  readonly path: string;
  /** By default the file's own `test` array, or else rows that are held out. */
  readonly queriesPath?: string;
  /** The column or array, in a file that has several. */
  readonly column?: string;
  /** By default the file's own, or else cosine. */
  readonly metric?: Metric;
  readonly rowLimit?: number;
  /** The size of each of the two sets. A file of queries is halved if it has fewer. */
  readonly queryCount?: number;
  /** Gets the copies, as float32. */
  readonly folder: string;
}

/** Reads a block at a time, and refuses a vector that an index would refuse. */
export async function loadUserDataset(data: UserData): Promise<Dataset> {
  const { path, queriesPath, column, folder } = data;
  const file = await openContainer(path, folder);
  let queryFile: Container | undefined;
  try {
    const metric = data.metric ?? metricOf(file, path);
    const name = column === undefined ? choose(file, path, [TRAIN]) : checkName(file, path, column);
    const rows = checkShape(await file.open(name));
    let queries: Matrix | undefined;
    if (queriesPath !== undefined) {
      queryFile = await openContainer(queriesPath, folder);
      queries = await queryFile.open(choose(queryFile, queriesPath, [TEST, name]));
    } else if (name === TRAIN && file.names.includes(TEST)) queries = await file.open(TEST);
    const files = await (queries ? copyBoth(rows, queries, metric, data) : holdOut(rows, metric, data));
    return { name: basename(path), isSynthetic: false, metric, ...files };
  } finally {
    await file.close?.();
    await queryFile?.close?.();
  }
}

function metricOf({ distance = "cosine" }: Container, path: string): Metric {
  return (
    METRICS.get(distance.toLowerCase()) ??
    refuse(`${path} is meant for the distance ${quote(distance)}; name a metric instead: euclidean, cosine or dot`)
  );
}

function choose({ names, likeliest }: Container, path: string, preferred: readonly string[]): string {
  const name = preferred.find((each) => names.includes(each)) ?? (names.length === 1 ? names[0] : likeliest);
  if (name !== undefined) return name;
  if (names.length === 0)
    refuse(`${path} holds no vectors: it has no column of lists of numbers, nor array with two axes`);
  return refuse(`${path} has vectors in ${names.map(quote).join(" and ")}; name the column to use`);
}

function checkName({ names }: Container, path: string, name: string): string {
  if (names.includes(name)) return name;
  if (names[0] === "") refuse(`${path} has no columns, so ${quote(name)} cannot be chosen`);
  return refuse(`${path} has no vectors in ${quote(name)}; it has them in: ${names.map(quote).join(", ") || "none"}`);
}

function checkShape(matrix: Matrix): Matrix {
  const { label, count, dimension } = matrix;
  if (count < MIN_ROWS) refuse(`${label} has too few rows: ${count}, where at least ${MIN_ROWS} are needed`);
  if (dimension < 1 || dimension > LIMITS.dimension)
    refuse(`${label} has vectors of ${dimension} dimensions; an index takes 1 to ${LIMITS.dimension}`);
  return matrix;
}

type Files = QueryFiles & Pick<Dataset, "rows">;

async function copyBoth(rows: Matrix, queries: Matrix, metric: Metric, data: UserData): Promise<Files> {
  const { folder, rowLimit = Infinity, queryCount = QUERY_COUNT } = data;
  const { dimension } = rows;
  if (queries.count < 2)
    refuse(`${queries.label} has too few queries: ${queries.count}; tuning and measuring need one each`);
  if (queries.dimension !== dimension)
    refuse(`${queries.label} has queries of ${queries.dimension} dimensions, and the rows have ${dimension}`);
  const drawn = new HeldOut(Math.min(queries.count, 2 * queryCount), queries.count);
  for await (const others of checkedBlocks(queries, queries.count, metric, drawn)) void others;
  const blocks = checkedBlocks(rows, Math.min(rows.count, rowLimit), metric);
  return {
    rows: await writeVectorFile(join(folder, "rows.f32"), dimension, blocks),
    ...(await drawn.write(folder, dimension)),
  };
}

/** The queries come from the same stretch of the file as the rows, so a sorted file does not make them strangers. */
async function holdOut(matrix: Matrix, metric: Metric, data: UserData): Promise<Files> {
  const { label, count, dimension } = matrix;
  const { folder, rowLimit = Infinity } = data;
  const heldCount = 2 * (data.queryCount ?? Math.min(QUERY_COUNT, Math.ceil(count / ROWS_PER_QUERY)));
  if (count - heldCount < MIN_ROWS)
    refuse(
      `${label} has too few rows: ${count}, where ${heldCount} are held out as queries and ${MIN_ROWS} must be left; ` +
        "ask for fewer queries, or give them in a file",
    );
  const used = Math.min(count, rowLimit + heldCount);
  const heldOut = new HeldOut(heldCount, used);
  const rows = await writeVectorFile(join(folder, "rows.f32"), dimension, checkedBlocks(matrix, used, metric, heldOut));
  return { rows, ...(await heldOut.write(folder, dimension)) };
}
