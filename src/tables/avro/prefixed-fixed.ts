// Iceberg's Java library (1.12 at least) writes a partition value of the type fixed[N] as Avro's `bytes`, behind its
// length, under a schema that says `fixed`. Read by that schema, such a manifest may decode, to other values.
import { asBuffer } from "../../base/bytes.js";
import { hasCode } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import { type AvroFile, decodeAvroFile } from "./container.js";
import { partitionSlotOf } from "./schema.js";

interface Entry {
  readonly data_file?: { readonly partition?: Record<string, Buffer | null>; readonly record_count?: number };
}

/**
 * Undefined unless the manifest was written in that way: every such value has its own length before it, and the files
 * then have the `rowCount` that the manifest list records.
 */
export function decodeWithPrefixedFixed(
  key: string,
  bytes: Uint8Array,
  rowCount: number | undefined,
): AvroFile | undefined {
  if (!asBuffer(bytes).includes('"fixed"')) return undefined;
  const sizes = new Map<string, number>();
  const asBytes = (_: string, node: unknown): unknown => {
    if (!isJsonObject(node) || typeof node["field-id"] !== "number") return node;
    const slot = partitionSlotOf(node["field-id"]);
    const replace = (type: unknown): unknown => {
      if (!isJsonObject(type) || type.type !== "fixed" || type.logicalType !== undefined) return type;
      sizes.set(slot, Number(type.size));
      return "bytes";
    };
    return { ...node, type: Array.isArray(node.type) ? node.type.map(replace) : replace(node.type) };
  };

  let file: AvroFile;
  try {
    file = decodeAvroFile(key, bytes, { correct: (json) => JSON.stringify(JSON.parse(json, asBytes)) });
  } catch (error) {
    if (hasCode(error, "corrupt")) return undefined;
    throw error;
  }
  if (sizes.size === 0) return file;
  let rows = 0;
  // What is missing from an entry is named when its shape is checked.
  for (const { data_file: { partition = {}, record_count = 0 } = {} } of file.records as readonly Entry[]) {
    for (const [slot, size] of sizes) if ((partition[slot]?.length ?? size) !== size) return undefined;
    rows += record_count;
  }
  return rows === (rowCount ?? rows) ? file : undefined;
}
