import { SeracError } from "../base/errors.js";
import { batchesByLength } from "./batches.js";
import type { ModelSpec } from "./catalog.js";
import type { Embedder, Embeddings, Purpose } from "./embedder.js";
import { ModelSupervisor, type SupervisorOptions } from "./model-supervisor.js";
import { Turns } from "./turns.js";

/** For each purpose, so that a backlog of passages never turns a query away. */
export const MAX_PENDING_CALLS = 1_000;
/** The work of one turn, and so the most that a query waits for. */
const TURN_TOKENS = 1_024;
/** About right for English, and for CJK at three bytes a character. */
const BYTES_PER_TOKEN = 4;
const SPECIAL_TOKENS = 2;
/** Bounds the work on a text that yields next to no tokens, such as megabytes of blanks. */
const MAX_CHARACTERS_PER_TOKEN = 256;

/** Embeds on this machine, in a child process that concurrent calls share by turns. */
export class LocalEmbedder implements Embedder {
  readonly model: string;
  readonly dimension: number;
  private readonly windowTokens: number;
  private readonly supervisor: ModelSupervisor;
  private readonly turns = new Turns();
  private readonly pending: Record<Purpose, Set<Promise<Embeddings>>> = { query: new Set(), passage: new Set() };
  private closed = false;

  constructor(spec: ModelSpec, options: SupervisorOptions) {
    this.model = spec.name;
    this.dimension = spec.dimension;
    this.windowTokens = spec.windowTokens;
    this.supervisor = new ModelSupervisor(spec, options);
  }

  async embed(texts: readonly string[], purpose: Purpose): Promise<Embeddings> {
    if (this.closed) throw shuttingDown();
    if (texts.length === 0) return { vectors: [], truncated: 0 };
    const pending = this.pending[purpose];
    if (pending.size >= MAX_PENDING_CALLS) {
      throw new SeracError(
        "unavailable",
        `${pending.size} ${purpose} requests are already waiting for ${this.model}; try again when it has caught up`,
      );
    }
    const call = this.embedByTurns([...texts], purpose);
    pending.add(call);
    return call.finally(() => pending.delete(call));
  }

  /** Refuses new calls, lets the accepted ones finish, then ends the process. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([...this.pending.query, ...this.pending.passage]);
    await this.supervisor.stop();
  }

  private async embedByTurns(texts: readonly string[], purpose: Purpose): Promise<Embeddings> {
    // Outside a turn, so that calls that wait together also fail together, after one attempt to download.
    await this.supervisor.ready();
    const { dimension } = this;
    const maxCharacters = this.windowTokens * MAX_CHARACTERS_PER_TOKEN;
    const vectors = new Array<Float32Array>(texts.length);
    let truncated = 0;
    // The tokenizer lives in the child, which splits a turn again by true lengths. So any spread will do here.
    const estimates = texts.map((text) => this.estimateTokens(text));
    for (const positions of batchesByLength(estimates, TURN_TOKENS, Infinity)) {
      const clipped = positions.map((position) => texts[position]!.slice(0, maxCharacters));
      const result = await this.turns.take(purpose, () => this.supervisor.embed(clipped));
      positions.forEach((position, row) => {
        // A copy, so that a vector that is kept does not hold the whole message in memory.
        vectors[position] = result.values.slice(row * dimension, (row + 1) * dimension);
        if (result.truncated[row] || texts[position]!.length > maxCharacters) truncated++;
      });
    }
    return { vectors, truncated };
  }

  private estimateTokens(text: string): number {
    const bytes = Buffer.byteLength(text.slice(0, this.windowTokens * BYTES_PER_TOKEN));
    return Math.min(this.windowTokens, SPECIAL_TOKENS + Math.ceil(bytes / BYTES_PER_TOKEN));
  }
}

export function shuttingDown(): SeracError {
  return new SeracError("unavailable", "Serac is shutting down and embeds no more text; try again once it is back");
}
