// A document's tags and user metadata, as fields of its chunks.
import { type Json, parseJson } from "../../base/json.js";
import type { Pairs } from "../../objects/records.js";
import { cellToJson, type ColumnType, isListType, scalarTypeOf, toCell } from "../../vectors/fields/column-types.js";
import { SECURITY_LABEL } from "../../vectors/fields/label-fields.js";
import { declaredTypes, type IndexSchema } from "../../vectors/fields/schema.js";
import type { Metadata } from "../../vectors/row.js";

/** The tag, or the item of user metadata, that becomes the field `security_label`. */
export const SECURITY_LABEL_NAME = /^security[-_]label$/i;

/**
 * Each is a field under its own name. It gets a prefix if that name is taken, or if the index declares a type for it
 * which the value does not have.
 */
export function labelsOf(
  { tags, metadata }: { readonly tags: Pairs; readonly metadata: Pairs },
  reserved: readonly string[],
  schema: IndexSchema | undefined,
): Metadata {
  const types = declaredTypes(schema);
  const fields = new Map<string, Json>();
  for (const [prefix, pairs] of [["tag_", tags] as const, ["meta_", metadata] as const]) {
    for (const [name, text] of pairs) {
      for (let field = SECURITY_LABEL_NAME.test(name) ? SECURITY_LABEL : name; ; field = prefix + field) {
        const value = fields.has(field) || reserved.includes(field) ? undefined : valueAs(types.get(field), text);
        if (value === undefined) continue;
        fields.set(field, value);
        break;
      }
    }
  }
  return Object.fromEntries(fields);
}

/** S3 has only strings. A list is written with commas. */
function valueAs(type: ColumnType | undefined, text: string): Json | undefined {
  if (type === undefined || type === "string") return text;
  if (isListType(type)) {
    const items = text.split(",").map((item) => valueAs(scalarTypeOf(type), item.trim()));
    return items.every((item) => item !== undefined) ? items : undefined;
  }
  const cell = toCell(type, text.trim()) ?? toCell(type, literalIn(text));
  return cell === undefined ? undefined : cellToJson(type, cell);
}

function literalIn(text: string): Json {
  try {
    return parseJson(
      text
        .trim()
        .toLowerCase()
        .replace(/^(?:\+|(-))?0*(?=\d)/, "$1"),
    );
  } catch {
    return null;
  }
}
