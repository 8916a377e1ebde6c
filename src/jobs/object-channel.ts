// A worker reads and writes through the main thread, which owns the store.
import type { MessagePort } from "node:worker_threads";
import type { ByteRange } from "../storage/store.js";
import { fromOutcome, type ObjectReply, type ObjectRequest, toOutcome } from "./worker-protocol.js";

export interface ChannelObjects {
  read(key: string, range?: ByteRange): Promise<Uint8Array>;
  write(key: string, bytes: Uint8Array): Promise<void>;
}

/** The main thread's end. */
export function serveObjects(port: MessagePort, objects: ChannelObjects): void {
  port.on("message", ({ id, key, range, bytes }: ObjectRequest) => {
    void toOutcome<Uint8Array | void>(bytes ? objects.write(key, bytes) : objects.read(key, range)).then((outcome) => {
      port.postMessage({ id, outcome } satisfies ObjectReply);
    });
  });
}

/** The worker's end. */
export function remoteObjects(port: MessagePort): ChannelObjects {
  const waiting = new Map<number, (outcome: ObjectReply["outcome"]) => void>();
  let requests = 0;
  port.on("message", ({ id, outcome }: ObjectReply) => {
    waiting.get(id)?.(outcome);
    waiting.delete(id);
  });
  const call = async (asked: Omit<ObjectRequest, "id">): Promise<Uint8Array | void> => {
    const request: ObjectRequest = { ...asked, id: requests++ };
    const { bytes } = request;
    const ownsBuffer = bytes?.buffer instanceof ArrayBuffer && bytes.byteLength === bytes.buffer.byteLength;
    port.postMessage(request, ownsBuffer ? [bytes.buffer] : []);
    return fromOutcome(await new Promise<ObjectReply["outcome"]>((resolve) => waiting.set(request.id, resolve)));
  };
  return {
    read: async (key, range) => (await call({ key, range }))!,
    write: async (key, bytes) => void (await call({ key, bytes })),
  };
}
