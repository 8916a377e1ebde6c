import { bisect } from "../base/bisect.js";
import type { Deadline } from "../base/deadline.js";
import { compareUtf8 } from "../base/utf8-order.js";
import type { Arena } from "../kernels/arena.js";
import type { Address } from "../kernels/exports.js";
import { type Metric, METRIC_CODES } from "../kernels/metric.js";
import { Scratch } from "../kernels/scratch.js";
import { MemtableRow } from "../vectors/memtable-page.js";
import type { Segment } from "../vectors/segment/segment.js";

export interface Scored {
  readonly distance: number;
  readonly source: Segment | MemtableRow;
  /** Within a segment. */
  readonly row: number;
}

/** A query's memory in one arena. */
export interface Workspace {
  readonly scratch: Scratch;
  readonly query: Address;
  /** Room for one stored vector. */
  readonly vector: Address;
}

/** Measures exact distances for one query, and keeps the nearest rows. */
export class Scorer {
  readonly topK: number;
  readonly metricCode: number;
  readonly deadline: Deadline | undefined;
  /** Nearest first; equal distances in the order of their keys. */
  readonly best: Scored[] = [];
  /** The distance that a row must not exceed: that of the k-th best so far. */
  bound = Infinity;
  vectorsRead = 0;
  private readonly query: Float32Array;
  private readonly workspaces: Workspace[] = [];

  static keyOf({ source, row }: Scored): string {
    return source instanceof MemtableRow ? source.key : source.keys.keyOf(row);
  }

  constructor(query: Float32Array, metric: Metric, topK: number, deadline?: Deadline) {
    this.deadline = deadline;
    this.query = query;
    this.metricCode = METRIC_CODES[metric];
    this.topK = topK;
  }

  workspaceIn(arena: Arena): Workspace {
    for (const workspace of this.workspaces) if (workspace.scratch.arena === arena) return workspace;
    const scratch = new Scratch(arena);
    const workspace = { scratch, query: scratch.copyOf(this.query), vector: scratch.take(this.query.byteLength) };
    this.workspaces.push(workspace);
    return workspace;
  }

  offer(distance: number, source: Scored["source"], row: number): void {
    if (distance > this.bound) return;
    const { best, topK } = this;
    const scored = { distance, source, row };
    let key: string | undefined;
    const precedes = (other: Scored): boolean =>
      other.distance === distance
        ? compareUtf8(Scorer.keyOf(other), (key ??= Scorer.keyOf(scored))) < 0
        : other.distance < distance;
    if (best.length === topK && precedes(best[topK - 1]!)) return;
    best.splice(
      bisect(best.length, (i) => precedes(best[i]!)),
      0,
      scored,
    );
    if (best.length > topK) best.pop();
    if (best.length === topK) this.bound = best[topK - 1]!.distance;
  }

  /** Scores a stored row from `bytes`, or without them if it can be read at once. False if it cannot. */
  score(segment: Segment, row: number, bytes?: Uint8Array): boolean {
    const { arena } = segment.codes;
    const { query, vector } = this.workspaceIn(arena);
    if (bytes) arena.u8.set(bytes, vector);
    else if (!segment.vectors.tryRead(row, vector)) return false;
    this.vectorsRead++;
    this.offer(arena.kernels.distance(this.metricCode, query, vector, this.query.length), segment, row);
    return true;
  }

  release(): void {
    for (const { scratch } of this.workspaces) scratch.release();
  }
}
