import { z } from "zod";
import type { Lakehouse } from "../../../engine/lakehouse/lakehouse.js";
import type * as Api from "../../../engine/lakehouse/maintenance/report.js";
import { parseTableName } from "../../../tables/catalog/names.js";
import { MAINTENANCE_JOBS, maintenanceConfigShape } from "../../../tables/maintenance/config.js";
import { list, number } from "../schemas.js";
import { type Operation, TABLE_PATH } from "./operation.js";

interface BucketRequest {
  readonly bucket: string;
}

interface TableRequest extends BucketRequest {
  readonly table: string;
}

const BUCKET_PATH = "/table-buckets/:bucket";
const configChange = { ...maintenanceConfigShape.shape, reset: z.boolean().optional() };

async function idOf({ catalog }: Lakehouse, { bucket, table }: TableRequest): Promise<string> {
  return (await catalog.getTable(parseTableName(bucket, table))).id;
}

export const tableHealth: Operation<TableRequest, Api.HealthReport> = {
  method: "GET",
  path: `${TABLE_PATH}/health`,
  body: {},
  hallmark: "keepsUp",
  run: async (lakehouse, request) => lakehouse.maintenance.health(await idOf(lakehouse, request)),
};

export const maintainTable: Operation<TableRequest & Api.RunRequest, Api.RunReport> = {
  method: "POST",
  path: `${TABLE_PATH}/maintain`,
  body: {
    jobs: list(z.enum(MAINTENANCE_JOBS)).optional(),
    dryRun: z.boolean().optional(),
    olderThanHours: number.optional(),
  },
  hallmark: "jobs",
  run: async (lakehouse, request) => lakehouse.maintenance.run(await idOf(lakehouse, request), request),
};

export const getTableMaintenance: Operation<TableRequest, Api.ConfigReport> = {
  method: "GET",
  path: `${TABLE_PATH}/maintenance`,
  body: {},
  hallmark: "overrides",
  run: async (lakehouse, request) => lakehouse.maintenance.configureTable(await idOf(lakehouse, request)),
};

export const setTableMaintenance: Operation<TableRequest & Api.ConfigChange, Api.ConfigReport> = {
  ...getTableMaintenance,
  method: "POST",
  body: configChange,
  run: async (lakehouse, { bucket, table, ...change }) =>
    lakehouse.maintenance.configureTable(await idOf(lakehouse, { bucket, table }), change),
};

export const getBucketMaintenance: Operation<BucketRequest, Api.ConfigReport> = {
  method: "GET",
  path: `${BUCKET_PATH}/maintenance`,
  body: {},
  hallmark: "overrides",
  run: ({ maintenance }, { bucket }) => maintenance.configureBucket(bucket),
};

export const setBucketMaintenance: Operation<BucketRequest & Api.ConfigChange, Api.ConfigReport> = {
  ...getBucketMaintenance,
  method: "POST",
  body: configChange,
  run: ({ maintenance }, { bucket, ...change }) => maintenance.configureBucket(bucket, change),
};
