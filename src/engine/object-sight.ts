// What a restriction means for objects. They are judged by the fields that their chunks get, so the two agree.
import { quote, SeracError } from "../base/errors.js";
import type { Json } from "../base/json.js";
import { isContentField, labelsIn } from "../ingest/chunks/chunk-rows.js";
import { SECURITY_LABEL_NAME } from "../ingest/chunks/labels.js";
import type { Pairs } from "../objects/records.js";
import type { Described, ObjectSight } from "../objects/sight.js";
import { bindFieldTest } from "../query/json-conditions.js";
import type { Filter } from "../query/json-filter.js";
import { matchesRow } from "../query/match-row.js";
import { allOf, ALWAYS, anyOf, not, type Predicate } from "../query/predicate.js";
import type { Sight } from "../query/restricted/sight.js";
import { isLabelField } from "../vectors/fields/label-fields.js";
import type { Metadata } from "../vectors/row.js";
import { DEFAULT_TEXT_FIELD } from "./operations.js";

const LAYOUT = { textField: DEFAULT_TEXT_FIELD, schema: undefined };

export function objectSightOf(sight: Sight): ObjectSight {
  let filter: Predicate | undefined;
  const passesFilter = (bucket: string, object: Described): boolean => {
    filter ??= allOf(sight.filters.map(bindToObjects));
    if (filter === ALWAYS) return true;
    const { key } = object;
    const labels = labelsIn(LAYOUT, object);
    // An index may declare a field to be a list, and a negation must hold either way.
    return [labels, splitAtCommas(labels)].every((fields) =>
      matchesRow(filter!, { key, metadata: { ...fields, origin: bucket, source: key } }),
    );
  };
  const passesLabels = ({ tags, metadata }: Described): boolean => sight.passesLabels([...tags, ...metadata]);
  return {
    sees: (bucket, object) => passesFilter(bucket, object) && passesLabels(object),
    checkWritten(bucket, object) {
      const forbid = (problem: string): never => {
        throw new SeracError("forbidden", `object ${quote(object.key)} ${problem}`);
      };
      if (!passesFilter(bucket, object))
        forbid("would not pass the caller's tenant filter; give it the tags or metadata that do");
      if (!passesLabels(object)) forbid("would have a security label that the caller lacks");
      if (!isPlainlyLabelled(object.tags) || !isPlainlyLabelled(object.metadata))
        forbid('may have its label in one tag and one item of metadata, each named "security-label"');
    },
  };
}

/** An index enforces only so many spellings, and one caller must not use them up for all. */
function isPlainlyLabelled(pairs: Pairs): boolean {
  const [first, second] = pairs.filter(([name]) => isLabelField(name));
  return !first || (!second && SECURITY_LABEL_NAME.test(first[0]));
}

function splitAtCommas(fields: Metadata): Metadata {
  const split = (value: Json): Json =>
    typeof value === "string" && value.includes(",") ? [value, ...value.split(",").map((item) => item.trim())] : value;
  return Object.fromEntries(Object.entries(fields).map(([field, value]) => [field, split(value)]));
}

/** Refuses what only chunks can answer, since its negation would pass every object. */
function bindToObjects(filter: Filter): Predicate {
  if (filter.kind === "not") return not(bindToObjects(filter.operand));
  if (!("field" in filter)) return (filter.kind === "and" ? allOf : anyOf)(filter.operands.map(bindToObjects));
  const { field } = filter;
  const fail = (problem: string): never => {
    throw new SeracError("forbidden", `the caller's tenant filter cannot apply to objects, since it ${problem}`);
  };
  if (field === DEFAULT_TEXT_FIELD || (isContentField(field) && field !== "source" && field !== "origin"))
    fail(`tests ${quote(field)}, which only chunks have`);
  if (filter.kind === "compare" || (filter.kind === "in" && filter.values.some((value) => typeof value !== "string")))
    fail(`compares ${quote(field)} with a number or a boolean, and tags and metadata are strings`);
  return bindFieldTest(filter, {});
}
