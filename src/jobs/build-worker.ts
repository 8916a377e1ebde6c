import type { MessagePort } from "node:worker_threads";
import { Arena } from "../kernels/arena.js";
import { runJob } from "../vectors/build/jobs.js";
import { soloTeam } from "../vectors/build/steps.js";
import { remoteObjects } from "./object-channel.js";
import { fileSpill } from "./spill-file.js";
import { yieldToQueries } from "./thread-priority.js";
import { type JobTask, type Outcome, type StepTask, toOutcome } from "./worker-protocol.js";

yieldToQueries();
const arena = new Arena();

export default function runTask(task: (JobTask | StepTask) & { port: MessagePort }): Promise<Outcome<unknown>> {
  const objects = remoteObjects(task.port);
  return toOutcome<unknown>(
    "step" in task
      ? soloTeam(objects, arena, fileSpill(task.spill)).run(task.step, task.params)
      : runJob(task.kind, task.params, soloTeam(objects, arena)),
  );
}
