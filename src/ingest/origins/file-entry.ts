// One file as a document. Its size and the time of its last write stand for its bytes.
import { type BigIntStats, constants } from "node:fs";
import { lstat, open } from "node:fs/promises";
import { KIB } from "../../base/bytes.js";
import { systemClock } from "../../base/clock.js";
import { messageOf, SeracError } from "../../base/errors.js";
import { errnoOf, isAbsent } from "../../storage/system-error.js";
import { formatOfName } from "../documents/readers/formats.js";
import { DocumentChanged, type Entry, type OpenDocument } from "./origin.js";

const PIECE_BYTES = 256 * KIB;
/** How far apart two writes can be and get one time: FAT counts in steps of two seconds, and kernels in ticks. */
const COARSE_STEP_MS = 2000;
const FINE_STEP_MS = 20;
const NS_PER_SECOND = 1_000_000_000n;
/** Whatever has taken the file's place since the listing, a link is not followed and a pipe is not waited for. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

const versionOf = ({ size, mtimeNs }: BigIntStats): string => `${size}-${mtimeNs}`;

/** Undefined if nothing is there. */
export function statOf(path: string): Promise<BigIntStats | undefined> {
  return lstat(path, { bigint: true }).catch((error: unknown) => {
    if (isAbsent(error)) return undefined;
    throw error;
  });
}

/** Denied access is "invalid", since trying again will not help. */
export function readFailure(cause: unknown): SeracError {
  if (cause instanceof SeracError) return cause;
  const isDenied = ["EACCES", "EPERM"].includes(errnoOf(cause) ?? "");
  return isDenied
    ? new SeracError("invalid", "this user may not read it", { cause })
    : new SeracError("unavailable", `it cannot be read (${messageOf(cause)})`, { cause });
}

/** `checkRoot` rejects if the whole folder has gone, and not just this file. */
export function fileEntry(source: string, path: string, stats: BigIntStats, checkRoot: () => Promise<void>): Entry {
  return {
    source,
    version: versionOf(stats),
    size: Number(stats.size),
    async open() {
      const document = await openFile(source, path).catch((error: unknown) => Promise.reject(readFailure(error)));
      if (!document) await checkRoot();
      return document;
    },
  };
}

async function openFile(source: string, path: string): Promise<OpenDocument | undefined> {
  const stats = await statOf(path);
  if (!stats?.isFile()) return undefined;
  await outwaitTimestamp(stats);
  const [version, size] = [versionOf(stats), Number(stats.size)];
  const contentType = formatOfName(source) === undefined ? await mediaTypeOf(path) : undefined;
  const read = (): AsyncIterable<Uint8Array> => readVersion(path, version, size);
  return { version, size, modifiedAtMs: Number(stats.mtimeMs), contentType, metadata: [], tags: [], read };
}

/** After this, any write gives the file another time, so the bytes that are read are the last with this version. */
async function outwaitTimestamp({ mtimeMs, mtimeNs }: BigIntStats): Promise<void> {
  const stepMs = mtimeNs % NS_PER_SECOND === 0n ? COARSE_STEP_MS : FINE_STEP_MS;
  const ageMs = systemClock.now() - Number(mtimeMs);
  if (Math.abs(ageMs) < stepMs) await systemClock.sleep(stepMs - ageMs);
}

/** From the first bytes, so that an image or a video is skipped on every run without being read whole. */
async function mediaTypeOf(path: string): Promise<string | undefined> {
  const { fileTypeFromFile } = await import("file-type");
  return (await fileTypeFromFile(path).catch(() => undefined))?.mime;
}

/** The last piece is held back until the version is confirmed, so a reader never gets all of a torn file. */
async function* readVersion(path: string, version: string, size: number): AsyncGenerator<Uint8Array> {
  let file;
  try {
    file = await open(path, READ_FLAGS);
    for (let at = 0; at < size;) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, size - at));
      const { bytesRead } = await file.read(piece, 0, piece.length, at);
      at += bytesRead;
      const isTorn = bytesRead === 0 || (at === size && versionOf(await file.stat({ bigint: true })) !== version);
      if (isTorn) throw new DocumentChanged();
      yield piece.subarray(0, bytesRead);
    }
  } catch (error) {
    throw isAbsent(error) ? new DocumentChanged() : readFailure(error);
  } finally {
    await file?.close();
  }
}
