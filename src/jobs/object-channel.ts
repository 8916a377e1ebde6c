// A worker reads and writes through the main thread, which owns the store.
import { MessageChannel, type MessagePort } from "node:worker_threads";
import { setImmediate } from "node:timers/promises";
import { MIB } from "../base/bytes.js";
import type { ByteRange } from "../storage/store.js";
import { fromOutcome, type ObjectReply, type ObjectRequest, toOutcome } from "./worker-protocol.js";

export interface ChannelObjects {
  readonly keepsNoBytes?: boolean;
  read(key: string, range?: ByteRange): Promise<Uint8Array>;
  release?(bytes: Uint8Array): void;
  write(key: string, bytes: Uint8Array): Promise<void>;
}

const COPY_BYTES_PER_TURN = 2 * MIB;

/** The main thread's end. */
export function serveObjects(port: MessagePort, objects: ChannelObjects): void {
  const read = async (key: string, range?: ByteRange): Promise<Uint8Array> => {
    const bytes = await objects.read(key, range);
    return objects.keepsNoBytes ? bytes : copyInTurns(bytes);
  };
  const write = async (key: string, bytes: Uint8Array): Promise<void> => {
    await objects.write(key, bytes);
    if (objects.keepsNoBytes) release(bytes);
  };
  port.on("message", ({ id, key, range, bytes }: ObjectRequest) => {
    void toOutcome<Uint8Array | void>(bytes ? write(key, bytes) : read(key, range)).then((outcome) => {
      port.postMessage({ id, outcome } satisfies ObjectReply, "value" in outcome ? transferOf(outcome.value) : []);
    });
  });
}

/** Posting a data file would copy it in one go, while queries wait. */
async function copyInTurns(bytes: Uint8Array): Promise<Uint8Array> {
  const copy = new Uint8Array(bytes.length);
  for (let at = 0; at < bytes.length; at += COPY_BYTES_PER_TURN) {
    if (at > 0) await setImmediate();
    copy.set(bytes.subarray(at, at + COPY_BYTES_PER_TURN), at);
  }
  return copy;
}

function transferOf(bytes: Uint8Array | void): ArrayBuffer[] {
  return bytes?.buffer instanceof ArrayBuffer && bytes.byteLength === bytes.buffer.byteLength ? [bytes.buffer] : [];
}

/** A buffer that is posted to a closed port is freed at once, while a dead one may wait long for the collector. */
function release(bytes: Uint8Array): void {
  const { port1 } = new MessageChannel();
  port1.close();
  port1.postMessage(undefined, transferOf(bytes));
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
    port.postMessage(request, transferOf(request.bytes));
    return fromOutcome(await new Promise<ObjectReply["outcome"]>((resolve) => waiting.set(request.id, resolve)));
  };
  return {
    read: async (key, range) => (await call({ key, range }))!,
    release,
    write: async (key, bytes) => void (await call({ key, bytes })),
  };
}
