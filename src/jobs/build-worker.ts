import { Arena } from "../kernels/arena.js";
import { runJob } from "../vectors/build/jobs.js";
import { remoteObjects } from "./object-channel.js";
import { type Outcome, toOutcome, type WorkerTask } from "./worker-protocol.js";

const arena = new Arena();

export default function runTask({ kind, params, port }: WorkerTask): Promise<Outcome<unknown>> {
  return toOutcome(runJob(kind, params, remoteObjects(port), arena));
}
