import { hasCode, quote, refuse, SeracError, unless } from "../base/errors.js";
import { suggestName } from "../base/nearest-name.js";
import { Setback, withRetries } from "../client/retries.js";
import type { Serac } from "../client/serac.js";
import type { CreateIndexRequest, StatusReply } from "../engine/operations.js";
import { ArrowEncoder, END_OF_STREAM, ROWS_PER_MESSAGE } from "../ingest/columnar/arrow-output.js";
import type { IndexName } from "../vectors/root.js";
import type { Row } from "../vectors/row.js";
import type { SourceIndex } from "./source.js";

/** With their pauses, about half a minute: enough for a server to restart. */
const RETRIES = 8;

export type TargetApi = Pick<Serac, "status" | "createIndex" | "loadArrow" | "listFields" | "query" | "optimize">;

/** What S3 Vectors does not record of an index, or need not. */
export type TextSettings = Pick<CreateIndexRequest, "textField" | "language" | "model">;

/** The index that is copied into. */
export class Target {
  private readonly encoder: ArrowEncoder;

  private constructor(
    private readonly serac: TargetApi,
    private readonly name: IndexName,
    /** As it was when this run began. */
    readonly status: StatusReply,
    readonly isNew: boolean,
  ) {
    this.encoder = new ArrowEncoder({ dimension: status.dimension, columns: [], warnings: [] });
  }

  /** Makes the index if it is missing, and refuses one that differs from the source or from the settings. */
  static async open(
    serac: TargetApi,
    name: IndexName,
    settings: TextSettings,
    source: SourceIndex,
    sample: readonly Row[],
    signal: AbortSignal,
  ): Promise<Target> {
    const { dimension, metric, nonFilterableFields, textFields } = source;
    const shape = { dimension, metric, ...(nonFilterableFields.length > 0 && { nonFilterableFields }) };
    const existing = await serac.status(name, { signal }).catch(unless("not_found"));
    if (existing) {
      checkMatches(existing, { nonFilterableFields, ...shape, ...settings });
      return new Target(serac, name, existing, false);
    }
    if (settings.textField !== undefined) checkTextField(settings.textField, sample);
    const textField = settings.textField ?? textFields[0]?.field;
    const language = settings.language ?? textFields.find(({ field }) => field === textField)?.language;
    if (textField === undefined && language !== undefined) refuse("--language needs --text, the key that it is for");
    const definition = { ...name, ...shape, model: settings.model, textField, language };
    return new Target(serac, name, await serac.createIndex(definition, { signal }), true);
  }

  get table(): string {
    return tableOf(this.status);
  }

  /** As Arrow, which unlike JSON keeps every bit of a float. Resolves when the rows are durable. */
  async write(rows: readonly Row[], signal: AbortSignal): Promise<void> {
    for (let at = 0; at < rows.length; at += ROWS_PER_MESSAGE) {
      const message = this.encoder.encode(rows.slice(at, at + ROWS_PER_MESSAGE));
      const body = Buffer.concat([this.encoder.start, message, END_OF_STREAM]);
      await persistently(signal, () => this.serac.loadArrow({ ...this.name, body }, { signal }));
    }
  }

  async missingKeys(keys: readonly string[], signal: AbortSignal): Promise<string[]> {
    if (keys.length === 0) return [];
    const request = { ...this.name, where: "_key IN :keys", params: { keys }, topK: keys.length, select: [] };
    const { hits } = await persistently(signal, () => this.serac.query(request, { signal }));
    const present = new Set(hits.map(({ key }) => key));
    return keys.filter((key) => !present.has(key));
  }

  /** Flushes, and builds what a server's background work would. Resolves to the number of its rows. */
  async finish(signal: AbortSignal): Promise<number> {
    const status = await persistently(signal, () => this.serac.optimize({ ...this.name, merge: "tiers" }, { signal }));
    if (tableOf(status) === this.table) return status.rows;
    throw new SeracError("conflict", `index ${labelOf(status)} was deleted and made again during the import`);
  }
}

function persistently<Reply>(signal: AbortSignal, call: () => Promise<Reply>): Promise<Reply> {
  return withRetries({ effect: "repeatable", retries: RETRIES, signal }, () =>
    call().catch((error: unknown) => {
      throw hasCode(error, "unavailable") || hasCode(error, "unknown_outcome") ? new Setback(error) : error;
    }),
  );
}

function tableOf({ table }: StatusReply): string {
  return table.metadataLocation.replace(/\/metadata\/[^/]+$/, "");
}

function labelOf({ bucket, index }: IndexName): string {
  return quote(`${bucket}/${index}`);
}

const PROPERTIES = {
  dimension: "dimension",
  metric: "metric",
  nonFilterableFields: "non-filterable keys",
  textField: "text field",
  language: "language",
  model: "model",
} as const;

/** A property that is not wanted in any particular way matches. */
function checkMatches(status: StatusReply, wanted: Partial<StatusReply>): void {
  const show = (value: string | number | readonly string[] = []): string => {
    if (typeof value !== "object") return JSON.stringify(value);
    return (
      [...new Set(value)]
        .sort()
        .map((item) => JSON.stringify(item))
        .join(", ") || "none"
    );
  };
  // The object has these keys and no others.
  const differences = (Object.keys(PROPERTIES) as (keyof typeof PROPERTIES)[])
    .filter((property) => wanted[property] !== undefined && show(status[property]) !== show(wanted[property]))
    .map((property) => `${PROPERTIES[property]}: ${show(status[property])}, not ${show(wanted[property])}`);
  if (differences.length === 0) return;
  throw new SeracError(
    "conflict",
    `index ${labelOf(status)} exists and does not match (${differences.join("; ")}); delete it, or import into another`,
  );
}

/** An index's text field is fixed when it is made, so a slip in its name would cost the whole copy. */
function checkTextField(field: string, sample: readonly Row[]): void {
  const texts = sample.flatMap(({ metadata = {} }) =>
    Object.keys(metadata).filter((name) => typeof metadata[name] === "string"),
  );
  if (sample.length === 0 || texts.includes(field)) return;
  refuse(`none of the source's first ${sample.length} rows has a text in ${quote(field)}${suggestName(field, texts)}`);
}
