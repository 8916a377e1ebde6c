// How an index knows the documents that the judgments name, and which of them it has.
import { hasCode, quote, refuse } from "../base/errors.js";
import type { Json } from "../base/json.js";
import type { Operations, QueryHit } from "../engine/operations.js";
import { narrowSelector } from "../query/narrow-selector.js";
import type { Selector } from "../query/selector.js";
import { valueOf } from "../vectors/columns.js";
import type { IndexName } from "../vectors/root.js";

export const KEY = "_key";
const SOURCE = "source";
const IDS_PER_REQUEST = 1000;
const IDS = "serac_judged_ids";

type Reader = Pick<Operations, "query" | "count">;

/** A document is all the rows that have one value in `field`. A row without that field is one by itself, under its key. */
export class DocumentIds {
  private constructor(
    private readonly serac: Reader,
    private readonly index: IndexName,
    readonly field: string,
    /** One id that the index has. */
    readonly example: Json,
  ) {}

  /** By the given field. Otherwise by key or by `source`, whichever finds more of the ids. */
  static async choose(serac: Reader, index: IndexName, ids: readonly string[], given?: string): Promise<Coverage[]> {
    const cover = async (field: string): Promise<Coverage[]> => {
      const example = await exampleOf(serac, index, field);
      if (example === undefined) return [];
      const documents = new DocumentIds(serac, index, field, example);
      return [{ documents, found: await documents.find(ids) }];
    };
    if (given !== undefined) {
      const covered = await cover(given);
      return covered.length > 0
        ? covered
        : refuse(`no row of ${index.bucket}/${index.index} has a field ${quote(given)}`);
    }
    // A strict schema may lack a source, and a user's own may be a list or not filterable.
    const bySource = await cover(SOURCE).catch((error: unknown) =>
      hasCode(error, "invalid") ? [] : Promise.reject(error),
    );
    return [...(await cover(KEY)), ...bySource].sort((a, b) => b.found.size - a.found.size);
  }

  /** What makes a query's hits be different documents, each at the rank of its best row. */
  get search(): { readonly select: readonly string[]; readonly groupBy?: string } {
    return this.field === KEY ? { select: [] } : { select: [this.field], groupBy: this.field };
  }

  rankingOf(hits: readonly QueryHit[]): string[] {
    return [...new Set(hits.map(({ key, metadata }) => idOf(valueOf(metadata, this.field), this.field) ?? key))];
  }

  /** Those of the ids that have a row which passes the selector. */
  async find(ids: readonly string[], selector: Selector = {}): Promise<Set<string>> {
    const found = new Set<string>();
    for (let from = 0; from < ids.length; from += IDS_PER_REQUEST) {
      const some = ids.slice(from, from + IDS_PER_REQUEST);
      for (const id of [...(await this.byKey(some, selector)), ...(await this.byField(some, selector))]) found.add(id);
    }
    return found;
  }

  private async byKey(ids: readonly string[], selector: Selector): Promise<string[]> {
    const standsAlone = this.field === KEY ? "" : ` AND ${nameInSql(this.field)} IS NULL`;
    const selection = narrowSelector(selector, `${KEY} IN :${IDS}${standsAlone}`, { [IDS]: [...ids] });
    const { hits } = await this.serac.query({ ...this.index, ...selection, select: [], topK: ids.length });
    return hits.map(({ key }) => key);
  }

  private async byField(ids: readonly string[], selector: Selector): Promise<string[]> {
    const { field, example } = this;
    if (field === KEY) return [];
    const values = typeof example === "string" ? [...ids] : ids.filter((id) => /^(0|-?[1-9]\d*)$/.test(id)).map(BigInt);
    const selection = narrowSelector(selector, `${nameInSql(field)} IN :${IDS}`, { [IDS]: values });
    const { facets } = await this.serac.count({ ...this.index, ...selection, facets: [field], facetSize: ids.length });
    return facets![0]!.values.map(({ value }) => String(value));
  }
}

export interface Coverage {
  readonly documents: DocumentIds;
  readonly found: ReadonlySet<string>;
}

function idOf(value: Json | undefined, field: string): string | undefined {
  return field === KEY || value === undefined || typeof value === "object" ? undefined : String(value);
}

async function exampleOf(serac: Reader, index: IndexName, field: string): Promise<Json | undefined> {
  if (field === KEY) return (await serac.query({ ...index, where: "true", select: [], topK: 1 })).hits[0]?.key;
  return (await serac.count({ ...index, facets: [field], facetSize: 1 })).facets?.[0]?.values[0]?.value;
}

const nameInSql = (field: string): string => `"${field.replaceAll('"', '""')}"`;
