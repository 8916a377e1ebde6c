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
  const count = await fillFrom(fd, position, bytes);
  return count < length ? bytes.subarray(0, count) : bytes;
}

/** Returns how many bytes it read: fewer than `target` holds if the file ends first. */
export async function fillFrom(fd: number, position: number, target: Uint8Array): Promise<number> {
  let done = 0;
  while (done < target.length) {
    const length = Math.min(target.length - done, MAX_CALL_BYTES);
    const { bytesRead } = await readAsync(fd, target, done, length, position + done);
    if (bytesRead === 0) break;
    done += bytesRead;
  }
  return done;
}

export async function writeAt(fd: number, position: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    const length = Math.min(bytes.length - done, MAX_CALL_BYTES);
    done += (await writeAsync(fd, bytes, done, length, position + done)).bytesWritten;
  }
}
