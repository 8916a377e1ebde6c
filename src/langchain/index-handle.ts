import { hasCode, quote, refuse, unless } from "../base/errors.js";
import { connect, type Serac } from "../client/index.js";
import type { CreateIndexRequest, StatusReply } from "../engine/operations.js";
import type { Metric } from "../kernels/metric.js";
import type { IndexName } from "../vectors/root.js";
import type { RowLayout } from "./metadata.js";

export interface IndexLocation extends IndexName {
  /** What `connect` or `open` gave, or a server's URL. */
  readonly serac: Serac | string;
  /** Hears Serac's warnings, such as that of a filter on a field which no row has. By default `console.warn` does. */
  readonly onWarning?: (message: string) => void;
}

/** For an index that has to be made. */
export type IndexSettings = Pick<CreateIndexRequest, "model" | "metric" | "textField" | "language" | "schema">;

export interface IndexFacts extends RowLayout {
  readonly metric: Metric;
  readonly status: StatusReply;
}

const DEFAULT_TEXT_FIELD = "text";
const MUST_AGREE = ["model", "metric", "textField", "language"] as const;

/** One index, which may not exist yet. Its definition is read once, and again after it was found missing. */
export class IndexHandle {
  readonly serac: Serac;
  readonly name: IndexName;
  private readonly onWarning: (message: string) => void;
  private known: IndexFacts | undefined;

  constructor(
    { serac, bucket, index, onWarning = (message) => console.warn(`Serac: ${message}`) }: IndexLocation,
    private readonly settings: IndexSettings = {},
  ) {
    if (!serac) refuse('give "serac": a server\'s URL, or what connect() or open() returned');
    if (!bucket || !index) refuse('give the names of the "bucket" and the "index"');
    this.serac = typeof serac === "string" ? connect(serac) : serac;
    this.name = { bucket, index };
    this.onWarning = onWarning;
  }

  /** Rejects if the index is missing. */
  async facts(signal?: AbortSignal): Promise<IndexFacts> {
    return (this.known ??= this.factsOf(await this.serac.status(this.name, { signal })));
  }

  /** Gives undefined if the index is missing. A missing table of a subquery stays an error. */
  async ifPresent<T>(work: (facts: IndexFacts) => Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    const facts = await this.facts(signal).catch(unless("not_found"));
    try {
      return facts && (await work(facts));
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      this.known = undefined;
      if (await this.facts(signal).catch(unless("not_found"))) throw error;
      return undefined;
    }
  }

  /** Makes the index if it is missing: for the caller's vectors of this dimension, or else for the server's model. */
  async write(work: (facts: IndexFacts) => Promise<void>, dimension?: number, signal?: AbortSignal): Promise<void> {
    const facts = await this.facts(signal).catch(unless("not_found"));
    try {
      if (facts) return await work(facts);
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      this.known = undefined;
    }
    const { textField = DEFAULT_TEXT_FIELD } = this.settings;
    const definition = { ...this.name, ...this.settings, textField, dimension };
    // Of several writers that race, one makes it, and the others use theirs only if it agrees with their settings.
    await this.serac.createIndex(definition, { signal }).catch(unless("conflict"));
    await work(await this.facts(signal));
  }

  report({ warnings = [] }: { readonly warnings?: readonly string[] }): void {
    for (const warning of warnings) this.onWarning(warning);
  }

  private factsOf(status: StatusReply): IndexFacts {
    for (const setting of MUST_AGREE) {
      const [wanted, found] = [this.settings[setting], status[setting]];
      if (wanted !== undefined && found !== undefined && wanted !== found)
        refuse(`index ${quote(status.index)} exists with the ${setting} ${quote(found)}, not ${quote(wanted)}`);
    }
    const textField = status.textField ?? this.settings.textField ?? DEFAULT_TEXT_FIELD;
    return { status, metric: status.metric, textField, isStrict: status.schema?.strict === true };
  }
}
