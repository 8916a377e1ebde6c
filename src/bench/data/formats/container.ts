import type { Blocks } from "../vector-file.js";

/** Vectors of one dimension in a user's file. Their values are not yet checked. */
export interface Matrix {
  /** Names it in an error. */
  readonly label: string;
  readonly count: number;
  readonly dimension: number;
  blocks(): Blocks;
}

/** An open file, with its arrays or columns of vectors. */
export interface Container {
  /** A format that holds just one matrix has one empty name. */
  readonly names: readonly string[];
  /** Which of several to take if the user names none. */
  readonly likeliest?: string;
  /** The file's own word for its metric. */
  readonly distance?: string;
  open(name: string): Matrix | Promise<Matrix>;
  close?(): void | Promise<void>;
}

export function containerOf(matrix: Matrix): Container {
  return { names: [""], open: () => matrix };
}
