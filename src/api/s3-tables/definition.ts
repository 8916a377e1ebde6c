// The `metadata` of CreateTable. The catalog judges the table as a whole, and assigns the field ids afresh.
import { z } from "zod";
import type { TableDefinition } from "../../tables/catalog/catalog.js";
import { isKnownType, partitionFieldShape, sortOrderShape, stringMap } from "../../tables/metadata-shapes.js";
import type { IcebergType, Schema } from "../../tables/schema.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { mustBe, optional } from "../aws-json/members.js";

const type = z.custom<IcebergType>((given) => isKnownType(given), {
  error: ({ input }) => mustBe('an Iceberg type, such as "long", "string" or "decimal(10, 2)"', input),
});

const field = z.object({
  id: optional(z.int()),
  name: z.string(),
  type,
  required: optional(z.boolean()),
  doc: optional(z.string()),
});

const schema = z.object({ fields: z.array(field), "identifier-field-ids": optional(z.array(z.int())) });

export const metadataMember = z.object({
  iceberg: z.object({
    schema: optional(schema),
    schemaV2: optional(schema),
    partitionSpec: optional(z.object({ fields: z.array(partitionFieldShape.partial({ "field-id": true })) })),
    writeOrder: optional(sortOrderShape),
    properties: optional(stringMap),
  }),
});

export function definitionOf({ iceberg }: z.output<typeof metadataMember>): TableDefinition {
  const { schema, schemaV2, partitionSpec, writeOrder, properties } = iceberg;
  const given = schema ?? schemaV2;
  if (!given || (schema && schemaV2)) refuseField("/metadata/iceberg", "must have one of schema and schemaV2");
  return { schema: schemaOf(given), partitionFields: partitionSpec?.fields, sortOrder: writeOrder, properties };
}

/** Fields without an id are numbered in order, after those that have one. */
function schemaOf({ fields, "identifier-field-ids": identifiers }: z.output<typeof schema>): Schema {
  let lastId = fields.reduce((last, { id = 0 }) => Math.max(last, id), 0);
  return {
    type: "struct",
    "schema-id": 0,
    ...(identifiers && { "identifier-field-ids": identifiers }),
    fields: fields.map(({ id = ++lastId, name, type, required = false, doc }) => {
      return { id, name, type, required, ...(doc !== undefined && { doc }) };
    }),
  };
}
