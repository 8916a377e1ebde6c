import type { Address } from "../kernels/exports.js";
import type { Scratch } from "../kernels/scratch.js";
import type { CodeSearch } from "../pq/code-search.js";
import { NODE_BYTES } from "./graph-format.js";

const NODES_OFFSET = 16;

/**
 * A walk over a graph, steered by the codes, that fills a search's pool. It does no I/O:
 *
 *     while (walk.wanted > 0) { put each wanted row's node at its buffer; walk.step(); }
 */
export class BeamSearch {
  /** How many nodes the next step needs. */
  wanted: number;
  hops = 0;
  /** True if the walk ran out of hops, so that its pool cannot be trusted. */
  exhausted = false;
  private readonly search: CodeSearch;
  private readonly address: Address;
  private readonly maxHops: number;

  constructor(scratch: Scratch, search: CodeSearch, maxHops: number) {
    const { arena, rowCount, clusterStarts } = search.codes;
    this.search = search;
    this.maxHops = maxHops;
    this.address = scratch.take(arena.kernels.walkBytes(rowCount));
    this.wanted = arena.kernels.beginWalk(search.address, this.address, rowCount, clusterStarts);
  }

  get estimatedRows(): number {
    return this.search.codes.arena.kernels.rowsEstimatedBy(this.address);
  }

  wantedRow(slot: number): number {
    return this.search.codes.arena.u32[this.address / 4 + slot]!;
  }

  buffer(slot: number): Address {
    return this.address + NODES_OFFSET + slot * NODE_BYTES;
  }

  step(): void {
    this.hops += this.wanted;
    this.wanted = this.search.codes.arena.kernels.stepWalk(this.search.address, this.address);
    if (this.wanted > 0 && this.hops >= this.maxHops) {
      this.exhausted = true;
      this.wanted = 0;
    }
  }
}
