import { MAX_PENDING_CALLS, shuttingDown, tooManyCalls } from "./admission.js";
import { batchesByLength } from "./batches.js";
import type { Purpose } from "./embedder.js";
import { type LocalSpec, ModelSupervisor, type SupervisorOptions } from "./model-supervisor.js";
import type { Results, WorkRequest } from "./protocol.js";
import { Turns } from "./turns.js";

/** The work of one turn, and so the most that a query waits for. */
const TURN_TOKENS = 1_024;
/** About right for English, and for CJK at three bytes a character. */
const BYTES_PER_TOKEN = 4;
const SPECIAL_TOKENS = 2;
/** Bounds the work on a text that yields next to no tokens, such as megabytes of blanks. */
const MAX_CHARACTERS_PER_TOKEN = 256;

/** One call's work: a value for each text. */
export interface Job<Asked extends WorkRequest, Value> {
  readonly purpose: Purpose;
  readonly texts: readonly string[];
  /** What the model reads before each of the texts, if anything. */
  readonly lead?: string;
  /** The request for one turn's share of the texts. */
  request(texts: string[], lead: string): Asked;
  valueAt(result: Results[Asked["kind"]], row: number): Value;
}

export interface JobResult<Value> {
  /** In the texts' order. */
  readonly values: Value[];
  /** How many texts the model did not read whole. */
  readonly truncated: number;
}

/** A model on this machine, in a child process that concurrent calls share by turns. */
export class LocalModel {
  private readonly supervisor: ModelSupervisor;
  private readonly turns = new Turns();
  private readonly pending: Record<Purpose, Set<Promise<unknown>>> = { query: new Set(), passage: new Set() };
  private closed = false;

  constructor(
    private readonly spec: LocalSpec,
    options: SupervisorOptions,
  ) {
    this.supervisor = new ModelSupervisor(spec, options);
  }

  async run<Asked extends WorkRequest, Value>(job: Job<Asked, Value>): Promise<JobResult<Value>> {
    if (this.closed) throw shuttingDown();
    if (job.texts.length === 0) return { values: [], truncated: 0 };
    const pending = this.pending[job.purpose];
    if (pending.size >= MAX_PENDING_CALLS) throw tooManyCalls(job.purpose, this.spec.name);
    const call = this.runByTurns({ ...job, texts: [...job.texts] });
    pending.add(call);
    return call.finally(() => pending.delete(call));
  }

  /** Refuses new calls, lets the accepted ones finish, then ends the process. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([...this.pending.query, ...this.pending.passage]);
    await this.supervisor.stop();
  }

  private async runByTurns<Asked extends WorkRequest, Value>(job: Job<Asked, Value>): Promise<JobResult<Value>> {
    // Outside a turn, so that calls that wait together also fail together, after one attempt to download.
    await this.supervisor.ready();
    const { purpose, texts, lead = "" } = job;
    const { windowTokens } = this.spec;
    const maxCharacters = windowTokens * MAX_CHARACTERS_PER_TOKEN;
    const clip = (text: string): string => text.slice(0, maxCharacters);
    const values = new Array<Value>(texts.length);
    let truncated = 0;
    // The tokenizer lives in the child, which splits a turn again by true lengths. So any spread will do here.
    const sharedTokens = SPECIAL_TOKENS + this.estimateTokens(lead);
    const estimates = texts.map((text) => Math.min(windowTokens, sharedTokens + this.estimateTokens(text)));
    for (const positions of batchesByLength(estimates, TURN_TOKENS, Infinity)) {
      const clipped = positions.map((position) => clip(texts[position]!));
      const result = await this.turns.take(purpose, () => this.supervisor.ask(job.request(clipped, clip(lead))));
      positions.forEach((position, row) => {
        values[position] = job.valueAt(result, row);
        if (result.truncated[row] || Math.max(lead.length, texts[position]!.length) > maxCharacters) truncated++;
      });
    }
    return { values, truncated };
  }

  private estimateTokens(text: string): number {
    return Math.ceil(Buffer.byteLength(text.slice(0, this.spec.windowTokens * BYTES_PER_TOKEN)) / BYTES_PER_TOKEN);
  }
}
