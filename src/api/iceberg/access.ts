// The catalog's endpoints need what the same calls need at Amazon's Iceberg endpoint.
import { type ActionOf, RIGHT_OF } from "../../access/actions.js";
import type { Right } from "../../access/caller.js";
import { type Need, needsOn } from "../../access/rights.js";
import { INDEX_NAMESPACE } from "../../engine/lakehouse/index-tables/index-tables.js";
import type { TableName } from "../../tables/catalog/names.js";
import type { Access, Call } from "./call.js";

type Action = ActionOf<"s3tables">;

export const LOAD: [Action, Action] = ["s3tables:GetTableData", "s3tables:GetTableMetadataLocation"];
export const COMMIT: [Action, ...Action[]] = [
  "s3tables:UpdateTableMetadataLocation",
  "s3tables:PutTableData",
  "s3tables:GetTableData",
];

export function needsOnTable(table: TableName, ...actions: Action[]): Need[] {
  return needsOn({ bucket: table.bucket, table }, ...actions);
}

export function onWarehouse(action: Action): Access {
  return { right: RIGHT_OF[action], needs: ({ bucket }) => [{ action, bucket }] };
}

export function onTable(...actions: [Action, ...Action[]]): Access {
  return { right: RIGHT_OF[actions[0]], needs: ({ table }) => needsOnTable(table, ...actions) };
}

export function byEndpoint(right: Right): Access {
  return { right, needs: () => [] };
}

/** What a caller may see of a warehouse. A right on one index is enough to find that index. */
export interface Sight {
  readonly ofTables: boolean;
  readonly ofIndexes: boolean;
}

/** `levels` are of the namespace that is looked at or into. Refuses a caller that may see nothing there. */
export async function sightOf({ permit, bucket }: Call, action: Action, levels: readonly string[]): Promise<Sight> {
  const mayHoldIndexes = levels.length === 0 || (levels.length === 1 && levels[0] === INDEX_NAMESPACE);
  const tables: Need = { action, bucket };
  const indexes: Need = { action: "s3vectors:ListIndexes", bucket, extent: "some" };
  const [ofTables, ofIndexes] = [await permit.allows(tables), mayHoldIndexes && (await permit.allows(indexes))];
  await permit.demand([ofIndexes && !ofTables ? indexes : tables]);
  return { ofTables, ofIndexes };
}
