import type { MessagePort } from "node:worker_threads";
import { Arena } from "../kernels/arena.js";
import type { JobObjects } from "../vectors/build/job.js";
import { runJob } from "../vectors/build/jobs.js";
import {
  fromOutcome,
  type ObjectReply,
  type ObjectRequest,
  type Outcome,
  toOutcome,
  type WorkerTask,
} from "./worker-protocol.js";

const arena = new Arena();

export default function runTask({ kind, params, port }: WorkerTask): Promise<Outcome<unknown>> {
  return toOutcome(runJob(kind, params, remoteObjects(port), arena));
}

function remoteObjects(port: MessagePort): JobObjects {
  const waiting = new Map<number, (outcome: ObjectReply["outcome"]) => void>();
  let requests = 0;
  port.on("message", ({ id, outcome }: ObjectReply) => {
    waiting.get(id)?.(outcome);
    waiting.delete(id);
  });
  const call = async (key: string, bytes?: Uint8Array): Promise<Uint8Array | void> => {
    const request: ObjectRequest = { id: requests++, key, bytes };
    const ownsBuffer = bytes?.buffer instanceof ArrayBuffer && bytes.byteLength === bytes.buffer.byteLength;
    port.postMessage(request, ownsBuffer ? [bytes.buffer] : []);
    return fromOutcome(await new Promise<ObjectReply["outcome"]>((resolve) => waiting.set(request.id, resolve)));
  };
  return {
    read: async (key) => (await call(key))!,
    write: async (key, bytes) => void (await call(key, bytes)),
  };
}
