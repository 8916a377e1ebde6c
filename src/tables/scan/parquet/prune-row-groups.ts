import { readPlain } from "hyparquet/src/plain.js";
import type { FileFilter } from "../../pinned-table.js";
import { deserializeBound, type PrimitiveValue } from "../../primitive-value.js";
import { type NestedField, pathToField, type PrimitiveType } from "../../schema.js";
import { mightMatch, type ValueRange } from "../value-range.js";
import type { Leaf, RowGroup } from "./file-metadata.js";
import { type Match, matcherWithin, type Matching } from "./match-columns.js";
import { converterFor } from "./stored-types.js";

export interface Pruning {
  readonly filter: FileFilter;
  /** The schema in which to find the filter's fields. They need not be read. */
  readonly fields: readonly NestedField[];
}

type RangeOf = (group: RowGroup) => ValueRange | undefined;

/** Those whose statistics allow a row that meets the filter. */
export function pruneRowGroups(
  groups: readonly RowGroup[],
  root: Match,
  matching: Matching,
  { filter, fields }: Pruning,
): RowGroup[] {
  const known = new Map<number, RangeOf>();
  return groups.filter((group) =>
    mightMatch(filter, (fieldId) => {
      if (!known.has(fieldId)) known.set(fieldId, rangesOf(root, matching, pathToField(fields, fieldId) ?? []));
      return known.get(fieldId)!(group);
    }),
  );
}

function rangesOf(root: Match, matching: Matching, path: readonly NestedField[]): RangeOf {
  const node = path.reduce<Match | undefined>((at, { id }) => at && matcherWithin(at, matching)(id), root)?.node;
  const type = path.at(-1)?.type;
  const leaf = node?.repetitionLevel === 0 ? node.leaf : undefined;
  if (!leaf || typeof type !== "string") return () => undefined;
  return ({ chunks, rowCount }) => {
    const { min, max, nullCount } = chunks[leaf.index]!;
    return {
      lower: boundOf(leaf, type, min),
      upper: boundOf(leaf, type, max),
      // Writers differ on whether a null struct counts as a null of its fields.
      mayHaveNull: nullCount !== 0 || path.length > 1,
      mayHaveNan: nullCount !== rowCount,
      mayHaveValue: nullCount !== rowCount,
    };
  };
}

const BOUND_BYTES: Partial<Record<Leaf["physical"], number>> = { BOOLEAN: 1, INT32: 4, INT64: 8, FLOAT: 4, DOUBLE: 8 };

function boundOf(leaf: Leaf, type: PrimitiveType, bytes: Uint8Array | undefined): PrimitiveValue | undefined {
  const convert = converterFor(leaf, type);
  if (!bytes || !convert || leaf.meaning.kind === "null") return undefined;
  // Such a bound may be cut short, even within a character.
  if (leaf.physical.endsWith("BYTE_ARRAY") && leaf.meaning.kind === "plain") return deserializeBound(type, bytes);
  if (leaf.physical.endsWith("BYTE_ARRAY"))
    return bytes.length === (leaf.fixedLength || NaN) ? convert(bytes) : undefined;
  if (bytes.length !== BOUND_BYTES[leaf.physical]) return undefined;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return convert(readPlain({ view, offset: 0 }, leaf.physical, 1, undefined)[0]);
}
