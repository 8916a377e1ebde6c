import type { MessagePort } from "node:worker_threads";
import { systemRuntime } from "../base/runtime.js";
import { findLiveRows, type ReadJob, type RewriteJob, rewriteRows } from "../tables/maintenance/rewrite-rows.js";
import { remoteObjects } from "./object-channel.js";
import { type Outcome, toOutcome } from "./worker-protocol.js";

export type CompactionTask =
  { readonly kind: "compaction"; readonly job: RewriteJob } | { readonly kind: "live-rows"; readonly job: ReadJob };

export default function runTask(task: CompactionTask & { port: MessagePort }): Promise<Outcome<unknown>> {
  const files = remoteObjects(task.port);
  return toOutcome<unknown>(
    task.kind === "compaction" ? rewriteRows(files, systemRuntime, task.job) : findLiveRows(files, task.job),
  );
}
