import { isDeepStrictEqual } from "node:util";
import { hasCode, quote, refuse, SeracError, unless } from "../../../base/errors.js";
import { newId } from "../../../base/ids.js";
import { DEFAULT_MODEL } from "../../../models/models.js";
import { cellOf, type FlatField } from "../../../tables/json/flat-fields.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { DEFAULT_LANGUAGE } from "../../../text/language.js";
import { removeLink } from "../../../vectors/catalog/dropped-data.js";
import type { IndexInfo } from "../../../vectors/catalog/indexes.js";
import { checkDefinition, checkName, checkTextFields } from "../../../vectors/check-input.js";
import type { IndexDefinition } from "../../../vectors/root.js";
import { modelDefinition } from "../../embedding.js";
import { formatTableSource, type TableSource } from "../sources/table-source.js";
import { chooseColumns, type Columns } from "./binding.js";
import { emptyCopy } from "./link-record.js";
import { type LinkContext, linkOf } from "./link.js";
import type { LinkRequest, LinkSettings } from "./operations.js";
import { columnsOf } from "./round.js";

const SAMPLED_VECTORS = 1000;

/** Makes the index and its bucket, or points a link that has these settings at another source. Returns the link's id. */
export async function putLink(context: LinkContext, request: LinkRequest): Promise<string> {
  const { access, sources, vectors } = context;
  const { bucket, index, source, text, vector, key, model, dimension, metric, language } = request;
  const name = { bucket, index };
  const settings = { text, vector, key, model, dimension, metric, language };
  checkName("bucket", bucket);
  checkName("index", index);
  const existing = await access.indexes.get(name).catch(unless("not_found"));
  if (existing) return changeSource(context, existing, source, settings);

  if (language !== undefined && text === undefined) refuse('"language" needs a "text" column to apply to');
  const { binding, definition } = await sources.read(source, async (table) => {
    const columns = chooseColumns(table, formatTableSource(source), settings);
    return { binding: columns.binding, definition: await define(context, table, columns, settings) };
  });
  const textFields = text === undefined ? [] : [{ field: text, language: language ?? DEFAULT_LANGUAGE }];
  checkDefinition(definition);
  checkTextFields(textFields);

  const { id, pointer } = linkOf(context, newId(vectors.runtime));
  const texts = { embedded: 0, reused: 0 };
  await pointer.swap(undefined, { name, source, settings, serving: emptyCopy(binding), round: 0, texts });
  try {
    await access.buckets.create(bucket).catch(unless("conflict"));
    await access.indexes.create(name, definition, { textFields, link: id });
    return id;
  } catch (error) {
    if (!hasCode(error, "conflict")) throw error;
    await removeLink(vectors.store, id);
    return changeSource(context, await access.indexes.get(name), source, settings);
  }
}

async function define(
  { models }: LinkContext,
  table: PinnedTable,
  { vector, text, schema, tableColumns }: Columns,
  settings: LinkSettings,
): Promise<IndexDefinition> {
  const { model = vector ? undefined : DEFAULT_MODEL, metric = "cosine" } = settings;
  const embedder = model === undefined ? undefined : models.embedder(model);
  const dimension = settings.dimension ?? (vector && (await findDimension(table, vector))) ?? embedder?.dimension;
  if (dimension === undefined)
    refuse(`column ${quote(vector!.name)} has no vector yet to tell their length by; give the "dimension"`);
  if (embedder && embedder.dimension !== dimension)
    refuse(`model ${quote(embedder.model)} makes ${embedder.dimension} dimensions, not ${dimension}`);
  const modelPart = embedder && modelDefinition(embedder);
  return { dimension, ...modelPart, metric, nonFilterableFields: [], textField: text?.name, schema, tableColumns };
}

/** The commonest length, since the first vector may be a bad one. */
async function findDimension(table: PinnedTable, field: FlatField): Promise<number | undefined> {
  const counts = new Map<number, number>();
  let sampled = 0;
  for await (const length of vectorLengthsOf(table, field)) {
    counts.set(length, (counts.get(length) ?? 0) + 1);
    if (++sampled === SAMPLED_VECTORS) break;
  }
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0];
}

async function* vectorLengthsOf(table: PinnedTable, field: FlatField): AsyncGenerator<number> {
  for (const task of (await table.plan()).tasks) {
    for await (const { columns } of table.read(task, [field.columnId])) {
      for (const column of columns[0]!) {
        const cell = cellOf(field, column);
        if (Array.isArray(cell) && cell.length > 0) yield cell.length;
      }
    }
  }
}

async function changeSource(
  context: LinkContext,
  info: IndexInfo,
  source: TableSource,
  settings: LinkSettings,
): Promise<string> {
  const { link: id } = info.attributes;
  const conflict = (problem: string): SeracError =>
    new SeracError("conflict", `index ${quote(info.index)} ${problem}; name another index, or delete this one`);
  if (id === undefined) throw conflict("exists already, and a link makes its own");
  await linkOf(context, id).pointer.update(async (base) => {
    if (!base || base.value.isEnded) throw conflict("is being unlinked");
    const record = base.value;
    const { text, vector, key } = record.serving.binding;
    const present = {
      ...info.definition,
      text: text?.name,
      vector: vector?.name,
      key: key.map(({ name }) => name),
      language: info.attributes.textFields.find(({ field }) => field === text?.name)?.language,
    };
    // The keys of `settings` are those of its type.
    const differing = (Object.keys(settings) as (keyof LinkSettings)[]).find(
      (part) =>
        settings[part] !== undefined &&
        !isDeepStrictEqual(settings[part], record.settings[part]) &&
        !isDeepStrictEqual(settings[part], present[part]),
    );
    if (differing) throw conflict(`is linked already, with another ${quote(differing)}`);
    if (formatTableSource(source) === formatTableSource(record.source) && source.ref === record.source.ref)
      return undefined;
    await context.sources.read(source, async (table) => columnsOf(table, { ...record, source }));
    // A round that is under way has pinned the old source.
    return { ...record, source, claim: undefined };
  });
  return id;
}
