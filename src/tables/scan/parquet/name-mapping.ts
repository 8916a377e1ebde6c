import { z } from "zod";
import { corrupt, messageOf } from "../../../base/errors.js";
import { childrenOf, type NestedField } from "../../schema.js";

/** Gives field ids to columns that have none. A list's child is `element`, and a map's are `key` and `value`. */
export type NameMapping = readonly MappedField[];

export interface MappedField {
  readonly names: readonly string[];
  readonly "field-id"?: number | null;
  readonly fields?: NameMapping | null;
}

const mappingShape: z.ZodType<NameMapping> = z.array(
  z.object({
    names: z.array(z.string()).default([]),
    "field-id": z.int().nullish(),
    fields: z.lazy(() => mappingShape).nullish(),
  }),
);

export const NAME_MAPPING_PROPERTY = "schema.name-mapping.default";

/** `location` names the table in errors. */
export function parseNameMapping(location: string, json: string): NameMapping {
  try {
    return mappingShape.parse(JSON.parse(json));
  } catch (error) {
    const problem = error instanceof z.ZodError ? error.issues[0]!.message : messageOf(error);
    throw corrupt(location, `has a malformed ${NAME_MAPPING_PROPERTY}: ${problem}`, error);
  }
}

/** Finds each field under its present name. */
export function mappingByName(fields: readonly NestedField[]): NameMapping {
  return fields.map(({ id, name, type }) => ({
    names: [name],
    "field-id": id,
    fields: mappingByName(childrenOf(type)),
  }));
}
