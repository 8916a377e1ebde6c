/** Vectors of one dimension, end to end. */
export interface Vectors {
  readonly count: number;
  readonly dimension: number;
  readonly values: Uint8Array | Float32Array;
}

/** Rows to index and queries that are not among them, compared by Euclidean distance. A row's number is its id. */
export interface Dataset {
  readonly name: string;
  readonly rows: Vectors;
  readonly queries: Vectors;
}

export function vectorAt({ dimension, values }: Vectors, row: number): Vectors["values"] {
  return values.subarray(row * dimension, (row + 1) * dimension);
}

/** The first `count`, or all if there are fewer. */
export function firstVectors(vectors: Vectors, count: number): Vectors {
  const { dimension, values } = vectors;
  return { count: Math.min(count, vectors.count), dimension, values: values.subarray(0, count * dimension) };
}

export function float32Bytes({ count, dimension }: Pick<Vectors, "count" | "dimension">): number {
  return count * dimension * Float32Array.BYTES_PER_ELEMENT;
}

export interface LabelledDataset extends Dataset {
  /** Each row's class, numbered from 0. */
  readonly labels: Uint8Array;
}
