import { read, write } from "node:fs";
import { promisify } from "node:util";
import { GIB } from "../base/bytes.js";

const readAsync = promisify(read);
const writeAsync = promisify(write);

/** Node refuses a single call of 2 GiB or more. */
const MAX_CALL_BYTES = GIB;

/** Reads `length` bytes into a buffer of their own, or fewer if the file ends first. */
export async function readAt(fd: number, position: number, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(length);
  for (let done = 0; done < length;) {
    const { bytesRead } = await readAsync(fd, bytes, done, Math.min(length - done, MAX_CALL_BYTES), position + done);
    if (bytesRead === 0) return bytes.subarray(0, done);
    done += bytesRead;
  }
  return bytes;
}

export async function writeAt(fd: number, position: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    const length = Math.min(bytes.length - done, MAX_CALL_BYTES);
    done += (await writeAsync(fd, bytes, done, length, position + done)).bytesWritten;
  }
}
