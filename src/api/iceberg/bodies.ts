// The requests of the REST spec. Clients write an absent value as null too, and what a later spec adds is passed over.
import { z } from "zod";
import { schemaShape, sortOrderShape, stringMap } from "../../tables/metadata-shapes.js";
import { requirementShape } from "../../tables/updates/requirements.js";
import { newSpecShape, updateShape } from "../../tables/updates/updates.js";

const namespace = z.array(z.string());
const identifier = z.object({ namespace, name: z.string() });
const commit = z.object({ requirements: z.array(requirementShape), updates: z.array(updateShape) });

export const BODIES = {
  createNamespace: z.object({ namespace, properties: stringMap.nullish() }),
  updateProperties: z.object({ removals: z.array(z.string()).nullish(), updates: stringMap.nullish() }),
  createTable: z.object({
    name: z.string(),
    location: z.string().nullish(),
    schema: schemaShape,
    "partition-spec": newSpecShape.nullish(),
    "write-order": sortOrderShape.nullish(),
    "stage-create": z.boolean().nullish(),
    properties: stringMap.nullish(),
  }),
  registerTable: z.object({ name: z.string(), "metadata-location": z.string(), overwrite: z.boolean().nullish() }),
  renameTable: z.object({ source: identifier, destination: identifier }),
  commitTable: commit,
  commitTransaction: z.object({ "table-changes": z.array(commit.extend({ identifier })) }),
  reportMetrics: z.object({ "report-type": z.string() }),
};
