import { GIB, MIB } from "../../base/bytes.js";
import { damaged, guarded } from "./failures.js";
import { IpcDecoder } from "./ipc-decoder.js";
import { readMessages } from "./ipc-messages.js";
import { type ArrowBatch, RowMaker } from "./rows.js";

export interface ArrowOptions {
  /** A column whose lists of numbers go to `vectors`, and not into the rows. */
  readonly vectorColumn?: string;
  /** The most that one of the input's own batches may take, with its dictionaries. It is held whole, by its layout. */
  readonly maxBatchBytes?: number;
  /** Binaries come as hex, and maps keep their nulls. */
  readonly forTable?: boolean;
}

/** An input whose reader shares its memory with others. */
export interface Metered {
  /** Told what the reader is about to hold. Throws if there is no room. */
  makeRoom?(bytes: number): void;
}

/** For the rows that are made of a batch. */
const WORKING_BYTES = 16 * MIB;

/** Reads an IPC stream or file. An input without rows gives one empty batch. `label` names the input in errors. */
export async function* readArrow(
  bytes: AsyncIterable<Uint8Array> & Metered,
  label: string,
  { vectorColumn, maxBatchBytes = 2 * GIB, forTable = false }: ArrowOptions = {},
): AsyncGenerator<ArrowBatch> {
  let opened: { decoder: IpcDecoder; maker: RowMaker } | undefined;
  // A batch is held twice while its pieces are joined, or while it is decompressed.
  const onBatch = (size: number): void => {
    if (size > MIB) bytes.makeRoom?.(2 * size + WORKING_BYTES);
  };
  const hasDictionaries = (): boolean => opened?.decoder.hasDictionaries ?? false;
  for await (const whole of readMessages(bytes, label, maxBatchBytes, hasDictionaries, onBatch)) {
    if (opened) {
      const { decoder, maker } = opened;
      const batch = guarded(label, () => decoder.decode(whole));
      if (batch) yield* maker.rowsOf(batch);
      continue;
    }
    opened = guarded(label, () => {
      if (!whole.message.isSchema()) throw new Error("it does not start with a schema");
      const schema = whole.message.header();
      const maker = new RowMaker(schema, label, { vectorColumn, forTable, takesBytes: () => forTable });
      return { maker, decoder: new IpcDecoder(schema, label, maxBatchBytes, onBatch) };
    });
  }
  if (!opened) throw damaged(label, "it has no schema");
  yield* opened.maker.finish();
}
