import { userInfo } from "node:os";
import { AuditLog } from "../api/monitoring/audit-log.js";
import { SeracError } from "../base/errors.js";
import type { AuditFlags } from "./audit-flag.js";

/**
 * Records a change that a command makes on the store itself, where no server sees it. If the file cannot be opened,
 * nothing is changed. `itemOf` gets undefined after a failure.
 */
export async function audited<Result>(
  { auditLog }: AuditFlags,
  operation: string,
  change: () => Promise<Result>,
  itemOf: (result: Result | undefined) => string | undefined,
): Promise<Result> {
  if (auditLog === undefined) return change();
  const audit = await AuditLog.open(auditLog);
  const record = { user: userName(), protocol: "cli", operation } as const;
  try {
    const result = await change();
    audit.add({ ...record, item: itemOf(result), outcome: "ok" });
    return result;
  } catch (error) {
    const code = error instanceof SeracError ? error.code : undefined;
    audit.add({ ...record, item: itemOf(undefined), outcome: "failed", code });
    throw error;
  } finally {
    await audit.close();
  }
}

/** A container's user may have a number and no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return String(process.getuid?.());
  }
}
