// What a bucket stores of its embedding policy, and of the indexes that hold its chunks.
import { type Records, section, type Transaction } from "../storage/ledger/records.js";

export interface EmbeddingPolicy {
  readonly vectorBucket: string;
  readonly index: string;
  readonly model: string;
  /** In the model's tokens. */
  readonly chunkSize: number;
  readonly chunkOverlap: number;
  /** A key is indexed if it has the prefix, one of the suffixes (if there are any), and none of the excluded ones. */
  readonly prefix: string;
  readonly suffixes: readonly string[];
  readonly excludeSuffixes: readonly string[];
}

/** One incarnation of an index, and how the bucket's chunks in it are made. */
export interface Target extends Omit<EmbeddingPolicy, "prefix" | "suffixes" | "excludeSuffixes"> {
  readonly uuid: string;
  /** That of the model. */
  readonly fingerprint: string;
}

export interface PolicyRecord {
  readonly policy?: EmbeddingPolicy;
  /** The index that queries reach. There is one if there is a policy. */
  readonly serving?: Target;
  /** Its successor, while a change of model or chunking is built. */
  readonly building?: Target;
  /** The successor is complete, and takes over whatever happens. */
  readonly isSwitching?: boolean;
  /** Successors that are no longer wanted, until they are discarded. */
  readonly abandoned: readonly Target[];
  /** Indexes of earlier policies. They get no new chunks, but a deletion, a retag or a purge still reaches them. */
  readonly former: readonly Target[];
}

export const POLICY = section<PolicyRecord>("policy");

export async function readPolicy(records: Records): Promise<PolicyRecord> {
  return (await records.get(POLICY, "")) ?? { abandoned: [], former: [] };
}

export function writePolicy(transaction: Transaction, record: PolicyRecord): void {
  transaction.put(POLICY, "", record);
}

export function isSameIndex(
  a: Pick<Target, "vectorBucket" | "index">,
  b: Pick<Target, "vectorBucket" | "index">,
): boolean {
  return a.vectorBucket === b.vectorBucket && a.index === b.index;
}

/** The record as it is once its policy has ended. It must not be switching. */
export function withoutPolicy({ serving, building, abandoned, former }: PolicyRecord): PolicyRecord {
  return {
    abandoned: building ? [...abandoned, building] : abandoned,
    former: serving ? [...former.filter((each) => !isSameIndex(each, serving)), serving] : former,
  };
}
