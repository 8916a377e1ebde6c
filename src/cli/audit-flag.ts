import type { Option } from "commander";
import { setting } from "./flags.js";

export interface AuditFlags {
  readonly auditLog?: string;
}

export function auditLogSetting(): Option {
  return setting("--audit-log <file>", "append a record of who did what to this file");
}
