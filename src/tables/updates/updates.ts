import { z } from "zod";
import {
  encryptionKeyShape,
  longShape,
  partitionFieldShape,
  refShape,
  schemaShape,
  snapshotShape,
  sortOrderShape,
  statisticsShape,
  stringMap,
} from "../metadata-shapes.js";
import type { PartitionField } from "../partition.js";

/** In place of an id: the schema, spec or sort order that this commit added last. */
export const LAST_ADDED = -1;

/** The catalog assigns the ids that are left out. */
export type NewPartitionField = Omit<PartitionField, "field-id"> & { readonly "field-id"?: number | null };
export interface NewSpec {
  readonly "spec-id"?: number | null;
  readonly fields: readonly NewPartitionField[];
}

export const newSpecShape: z.ZodType<NewSpec> = z.object({
  "spec-id": z.int().nullish(),
  fields: z.array(partitionFieldShape.extend({ "field-id": z.int().nullish() })),
});

const partitionStatisticsShape = statisticsShape.extend({ "file-size-in-bytes": z.int() });
const tableStatisticsShape = partitionStatisticsShape.extend({
  "file-footer-size-in-bytes": z.int(),
  "blob-metadata": z.array(
    z.looseObject({
      type: z.string(),
      "snapshot-id": longShape,
      "sequence-number": z.int(),
      fields: z.array(z.int()),
    }),
  ),
});

const update = <Action extends string, Fields extends z.ZodRawShape>(
  action: Action,
  fields: Fields,
): z.ZodObject<{ action: z.ZodLiteral<Action> } & Fields> => z.object({ action: z.literal(action), ...fields });

export const updateShape = z.discriminatedUnion("action", [
  update("assign-uuid", { uuid: z.guid() }),
  update("upgrade-format-version", { "format-version": z.int() }),
  update("add-schema", { schema: schemaShape, "last-column-id": z.int().nullish() }),
  update("set-current-schema", { "schema-id": z.int() }),
  update("remove-schemas", { "schema-ids": z.array(z.int()) }),
  update("add-spec", { spec: newSpecShape }),
  update("set-default-spec", { "spec-id": z.int() }),
  update("remove-partition-specs", { "spec-ids": z.array(z.int()) }),
  update("add-sort-order", { "sort-order": sortOrderShape }),
  update("set-default-sort-order", { "sort-order-id": z.int() }),
  update("add-snapshot", { snapshot: snapshotShape }),
  update("set-snapshot-ref", { "ref-name": z.string().min(1), ...refShape.shape }),
  update("remove-snapshots", { "snapshot-ids": z.array(longShape) }),
  update("remove-snapshot-ref", { "ref-name": z.string() }),
  update("set-location", { location: z.string().min(1) }),
  update("set-properties", { updates: stringMap }),
  update("remove-properties", { removals: z.array(z.string()) }),
  update("set-statistics", { "snapshot-id": longShape.nullish(), statistics: tableStatisticsShape }),
  update("remove-statistics", { "snapshot-id": longShape }),
  update("set-partition-statistics", { "partition-statistics": partitionStatisticsShape }),
  update("remove-partition-statistics", { "snapshot-id": longShape }),
  update("add-encryption-key", {
    "encryption-key": encryptionKeyShape.extend({ "encrypted-key-metadata": z.string() }),
  }),
  update("remove-encryption-key", { "key-id": z.string() }),
]);

/** As in the REST spec. */
export type TableUpdate = z.output<typeof updateShape>;
export type UpdateOf<Action extends TableUpdate["action"]> = Extract<TableUpdate, { action: Action }>;
