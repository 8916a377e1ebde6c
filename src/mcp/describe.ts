import { z } from "zod";
import { refuse, unless } from "../base/errors.js";
import type { IndexSummary } from "../engine/browse-operations.js";
import type { Facet } from "../query/facets.js";
import { LIMITS } from "../vectors/limits.js";
import { clip, clipValue } from "./clip.js";
import { pathOf, type Scope } from "./scope.js";
import { type AnyTool, defineTool } from "./tool.js";
import { WHERE_GUIDE } from "./where-guide.js";

const INDEXES_PER_PAGE = 100;
const FIELDS_PER_PAGE = LIMITS.facets;
/** A field with more values than this is no category, and a few of them show its form as well as many. */
const MAX_CATEGORY_VALUES = 20;
const SAMPLE_VALUES = 5;
const VALUES_LENGTH = 800;

const summary = z.object({
  index: z.string(),
  model: z.string().optional().describe("What embeds a query. An index with none may be searchable by keywords only."),
  textField: z.string().optional(),
});

const field = z.object({
  name: z.string(),
  type: z.string(),
  filterable: z.boolean(),
  distinct: z.number().optional().describe("How many values it has."),
  missing: z.number().optional().describe("How many rows have none."),
  values: z
    .array(z.object({ value: z.unknown(), count: z.number() }))
    .optional()
    .describe('The most frequent. One that ends in "…" was cut short.'),
});

const output = z.object({
  indexes: z.array(summary).optional().describe("Present if no index was named. The others are, if one was."),
  ...summary.partial().shape,
  rows: z.number().optional().describe("A document has a row for each of its chunks."),
  fields: z.array(field).optional(),
  whereGuide: z.string().optional(),
  next: z.string().optional().describe("If present, call again with it as after, for more indexes or fields."),
});

type Description = z.infer<typeof output>;

export function describeTool(scope: Scope): AnyTool {
  return defineTool({
    name: "describe",
    title: "Describe the indexes",
    description:
      "With no index, lists the indexes that can be searched. With one, gives its fields, their types and most " +
      "frequent values, and how to write the where of a search.",
    input: z.strictObject({
      index: scope.indexArgument().optional(),
      after: z.string().optional().describe("The next of the page before."),
    }),
    output,
    advice: {},
    run: ({ index, after }, signal) =>
      index === undefined ? listIndexes(scope, after, signal) : describeIndex(scope, index, after, signal),
  });
}

function summaryOf(found: Omit<IndexSummary, "created">): z.infer<typeof summary> {
  return { index: pathOf(found), model: found.model, textField: found.textField && clip(found.textField) };
}

async function listIndexes(scope: Scope, after: string | undefined, signal: AbortSignal): Promise<Description> {
  const { serac } = scope;
  if (scope.indexes.length === 0) {
    const { indexes, next } = await serac.listIndexes({ after, limit: INDEXES_PER_PAGE }, { signal });
    return { indexes: indexes.map(summaryOf), next };
  }
  const indexes = [];
  for (const name of scope.indexes) {
    const status = await serac.status(name, { signal }).catch(unless("not_found"));
    if (status) indexes.push(summaryOf(status));
  }
  return { indexes };
}

async function describeIndex(scope: Scope, path: string, after = "0", signal?: AbortSignal): Promise<Description> {
  if (!/^\d+$/.test(after)) refuse('"after" must be the "next" that describe gave for this index');
  const { serac } = scope;
  const name = scope.nameOf(path);
  const [status, all] = await Promise.all([serac.status(name, { signal }), serac.listFields(name, { signal })]);
  const end = Number(after) + FIELDS_PER_PAGE;
  const page = all.fields.slice(Number(after), end);

  const { textField = "text" } = status;
  const counted = page.filter((each) => each.filterable && each.type !== "object" && each.name !== textField);
  const request = { ...name, facets: counted.map((each) => each.name), facetSize: MAX_CATEGORY_VALUES };
  const { facets = [] } = counted.length > 0 ? await serac.count(request, { signal }) : {};
  const fields = page.map(({ name, type, filterable }) => {
    const facet = facets.find((each) => each.field === name);
    return { name: clip(name), type, filterable, ...(facet && frequentValues(facet)) };
  });
  const next = end < all.fields.length ? String(end) : undefined;
  return { ...summaryOf(status), rows: status.rows, fields, whereGuide: WHERE_GUIDE, next };
}

function frequentValues({ values, distinct, missing }: Facet): Partial<z.infer<typeof field>> {
  let room = VALUES_LENGTH;
  const shown = values
    .slice(0, distinct > MAX_CATEGORY_VALUES ? SAMPLE_VALUES : undefined)
    .map(({ value, count }) => ({ value: clipValue(value), count }))
    .filter(({ value }) => (room -= JSON.stringify(value).length) >= 0);
  return { distinct, missing, values: shown };
}
