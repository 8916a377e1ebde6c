// Runs parquet-wasm in a thread of its own. On some damaged files it panics, which is an uncaught exception and leaves
// its instance broken; and the memory that a large row group took is given back only when its thread ends.
import { type FileHandle, open } from "node:fs/promises";
import { parentPort } from "node:worker_threads";
import type { FileMetaData } from "hyparquet";
import type { ParquetFile, RecordBatch } from "parquet-wasm/node";
import { messageOf } from "../../base/errors.js";
import { loadParquetWasm } from "../../tables/parquet/libraries.js";
import { parseTail, readTail, type Source, sourceOf, withInt96AsBytes } from "./parquet-source.js";

let handle: FileHandle | undefined;
let file: ParquetFile | undefined;
let batches: ReadableStreamDefaultReader<RecordBatch> | undefined;

async function openSource(source: Source): Promise<ParquetFile> {
  // A Source has all that parquet-wasm calls on a Blob.
  const opened = await loadParquetWasm().ParquetFile.fromFile(source as Blob);
  file?.free();
  return (file = opened);
}

const calls = {
  /** The footer, which parquet-wasm does not show, and the schema as an Arrow IPC stream. */
  async open(path: string): Promise<{ metadata: FileMetaData; schema: Uint8Array }> {
    handle = await open(path);
    const source = sourceOf(handle, (await handle.stat()).size);
    const tail = await readTail(source);
    // Before hyparquet parses the footer, since that allocates whatever a list claims.
    let opened = await openSource(source);
    const metadata = parseTail(tail);
    const changed = withInt96AsBytes(tail, metadata.schema);
    if (changed) opened = await openSource(sourceOf(handle, source.size - tail.length, changed));
    return { metadata, schema: opened.schema().intoIPCStream() };
  },

  async startGroup(group: number, batchSize: number, columns?: string[]): Promise<void> {
    batches = (await file!.stream({ rowGroups: [group], batchSize, columns, concurrency: 1 })).getReader();
  },

  /** As an Arrow IPC stream. Undefined at the row group's end. */
  async nextBatch(): Promise<Uint8Array | undefined> {
    return (await batches!.read()).value?.intoIPCStream();
  },

  async close(): Promise<void> {
    await batches?.cancel().catch(() => {});
    await handle?.close();
    file?.free();
    [handle, file, batches] = [undefined, undefined, undefined];
  },
};

export type ParquetCalls = typeof calls;

async function answer(name: keyof ParquetCalls, args: unknown[]): Promise<void> {
  try {
    parentPort!.postMessage({ result: await Reflect.apply(calls[name], undefined, args) });
  } catch (error) {
    // A panic ends the thread, and reaches the caller as the worker's error.
    if (error instanceof WebAssembly.RuntimeError) throw error;
    parentPort!.postMessage({ problem: messageOf(error) });
  }
}

parentPort?.on("message", ([name, args]: Parameters<typeof answer>) => void answer(name, args));
