import { z } from "zod";
import type * as Api from "../../../engine/lakehouse/maintenance/report.js";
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

export const tableHealth: Operation<TableRequest, Api.HealthReport> = {
  method: "GET",
  path: `${TABLE_PATH}/health`,
  body: {},
  hallmark: "keepsUp",
  run: async (lakehouse, request) => lakehouse.maintenance.health(await lakehouse.tables.idToMaintain(request)),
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
  run: async (lakehouse, request) => lakehouse.maintenance.run(await lakehouse.tables.idToMaintain(request), request),
};

export const getTableMaintenance: Operation<TableRequest, Api.ConfigReport> = {
  method: "GET",
  path: `${TABLE_PATH}/maintenance`,
  body: {},
  hallmark: "overrides",
  run: async (lakehouse, request) => lakehouse.maintenance.configureTable(await lakehouse.tables.idToMaintain(request)),
};

export const setTableMaintenance: Operation<TableRequest & Api.ConfigChange, Api.ConfigReport> = {
  ...getTableMaintenance,
  method: "POST",
  body: configChange,
  run: async (lakehouse, { bucket, table, ...change }) =>
    lakehouse.maintenance.configureTable(await lakehouse.tables.idToMaintain({ bucket, table }), change),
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
