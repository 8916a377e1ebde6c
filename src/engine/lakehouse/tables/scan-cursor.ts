// A cursor holds all that the next page needs, so any node can answer it: its fields as JSON, in base64url.
import { hash } from "node:crypto";
import { z } from "zod";
import { refuse } from "../../../base/errors.js";
import { stringifyJson } from "../../../base/json.js";
import type { ScanTableRequest } from "./requests.js";

const FORMAT_VERSION = 1;

const cursorShape = z.strictObject({
  version: z.literal(FORMAT_VERSION),
  /** Stands for the request, which every page must repeat. */
  request: z.string(),
  tableId: z.string(),
  snapshotId: z.string(),
  schemaId: z.int().optional(),
  /** What `now()` is on every page. */
  nowMs: z.number().min(0).max(8e15),
  pins: z.record(z.string(), z.string().nullable()),
  schemas: z.record(z.string(), z.int()).optional(),
  after: z.strictObject({ path: z.string(), position: z.int() }),
});

export type ScanCursor = Omit<z.output<typeof cursorShape>, "version" | "request">;

export function encodeScanCursor(cursor: ScanCursor, request: ScanTableRequest): string {
  const fields = { version: FORMAT_VERSION, request: fingerprintOf(request), ...cursor };
  return Buffer.from(JSON.stringify(fields)).toString("base64url");
}

export function decodeScanCursor(text: string, request: ScanTableRequest): ScanCursor {
  let fields;
  try {
    fields = cursorShape.parse(JSON.parse(Buffer.from(text, "base64url").toString()));
  } catch {
    refuse('the cursor is damaged; give the "nextCursor" of the page before, unchanged');
  }
  if (fields.request !== fingerprintOf(request)) {
    refuse("the cursor belongs to another scan; every page must repeat the first one's request");
  }
  return fields;
}

/** Of what decides the rows. A page may have its own limit and columns. */
function fingerprintOf({ bucket, table, where, params = {}, ref, snapshot, asOf }: ScanTableRequest): string {
  const sorted = Object.entries(params).sort(([a], [b]) => (a < b ? -1 : 1));
  return hash("sha256", stringifyJson([bucket, table, where, sorted, ref, snapshot, asOf]), "base64url").slice(0, 12);
}
