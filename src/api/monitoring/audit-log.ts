import { writeSync } from "node:fs";
import { constants, type FileHandle, open } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { MIB } from "../../base/bytes.js";
import { messageOf, quote, SeracError } from "../../base/errors.js";
import { errnoOf } from "../../storage/system-error.js";
import type { RequestRecord } from "./request-record.js";
import { safeLine } from "./safe-line.js";

/** A command that changes keys on the store itself records its user, and has no request. */
export type AuditRecord =
  RequestRecord | (Pick<RequestRecord, "operation" | "item" | "outcome" | "code"> & { protocol: "cli"; user: string });

const FORMAT_VERSION = 1;
const BATCH_MS = 10;
const RETRY_MS = 500;
/** With this much unwritten, requests are refused. Those already under way still add their records. */
const MAX_WAITING_CHARACTERS = 8 * MIB;
const CLOSE_TIMEOUT_MS = 5000;
const NEWLINE = 0x0a;
/** Without O_NONBLOCK, a named pipe that nobody reads would hold a thread for ever. */
const APPEND = constants.O_RDWR | constants.O_APPEND | constants.O_CREAT | constants.O_NONBLOCK;
const OWNER_ONLY = 0o600;

/** Appends records to a file, in batches. What cannot be written is kept, and tried again until it can. */
export class AuditLog {
  /** Hears when writing begins to fail, and with undefined when it works again. */
  onChange: (failure: string | undefined) => void = () => {};
  writtenRecords = 0;
  waitingRecords = 0;
  private lines = "";
  /** The batch under way, and how much of it is in the file. */
  private batch = Buffer.alloc(0);
  private offset = 0;
  private failure: string | undefined;
  private mustReopen = false;
  private writing: Promise<void> | undefined;
  private isClosed = false;

  private constructor(
    private readonly path: string,
    private file: FileHandle,
  ) {}

  static async open(path: string): Promise<AuditLog> {
    try {
      return new AuditLog(path, await openAtNewLine(path));
    } catch (cause) {
      throw new SeracError("invalid", `cannot write the audit log ${quote(path)}: ${messageOf(cause)}`, { cause });
    }
  }

  /** While this is false, no request may be served. */
  get isWritable(): boolean {
    return this.failure === undefined && this.lines.length < MAX_WAITING_CHARACTERS;
  }

  add(record: AuditRecord): void {
    this.lines += safeLine(JSON.stringify({ version: FORMAT_VERSION, time: new Date().toISOString(), ...record }));
    this.waitingRecords++;
    this.writing ??= this.writeAll();
  }

  /** After the file was renamed or removed: later records go to the one that now has its name. */
  reopen(): void {
    this.mustReopen = true;
    this.writing ??= this.writeAll();
  }

  /** Throws if records remain that it could not write. */
  async close(): Promise<void> {
    const giveUp = setTimeout(() => (this.isClosed = true), CLOSE_TIMEOUT_MS);
    await this.writing;
    clearTimeout(giveUp);
    this.isClosed = true;
    await syncAndClose(this.file);
    if (this.waitingRecords === 0) return;
    const reason = this.failure ?? "nothing reads it";
    const message = `the audit log ${quote(this.path)} lacks its last ${this.waitingRecords} records: ${reason}`;
    throw new SeracError("unavailable", message);
  }

  /** For a process that ends at once. */
  flushNow(): void {
    if (this.isClosed || this.lines === "") return;
    try {
      writeSync(this.file.fd, this.lines);
      this.lines = "";
    } catch {
      // There is no later time to try.
    }
  }

  private async writeAll(): Promise<void> {
    do {
      await delay(this.failure === undefined ? BATCH_MS : RETRY_MS);
      try {
        if (this.mustReopen) await this.switchFile();
        await this.writeBatch();
        this.noteFailure(undefined);
      } catch (error) {
        // A pipe is full, which is slowness and no failure.
        if (errnoOf(error) === "EAGAIN") continue;
        this.mustReopen = true;
        this.noteFailure(messageOf(error));
      }
    } while ((this.waitingRecords > 0 || this.mustReopen) && !this.isClosed);
    this.writing = undefined;
  }

  private async writeBatch(): Promise<void> {
    if (this.offset === this.batch.length) [this.batch, this.offset, this.lines] = [Buffer.from(this.lines), 0, ""];
    while (this.offset < this.batch.length) {
      const { bytesWritten } = await this.file.write(this.batch, this.offset);
      const records = countLines(this.batch.subarray(this.offset, (this.offset += bytesWritten)));
      this.writtenRecords += records;
      this.waitingRecords -= records;
    }
  }

  private async switchFile(): Promise<void> {
    this.mustReopen = false;
    const old = this.file;
    this.file = await openAtNewLine(this.path);
    // A record that was cut off is written again, whole.
    this.offset = this.batch.subarray(0, this.offset).lastIndexOf(NEWLINE) + 1;
    await syncAndClose(old);
  }

  private noteFailure(failure: string | undefined): void {
    const isNews = (failure === undefined) !== (this.failure === undefined);
    this.failure = failure;
    if (isNews) this.onChange(failure);
  }
}

/** A crash or a full disk may have left half a line, which must not spoil the next. */
async function openAtNewLine(path: string): Promise<FileHandle> {
  const file = await open(path, APPEND, OWNER_ONLY);
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size === 0) return file;
    const { buffer } = await file.read(Buffer.alloc(1), 0, 1, stats.size - 1);
    if (buffer[0] !== NEWLINE) await file.write("\n");
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Pipes and devices cannot be synced. */
async function syncAndClose(file: FileHandle): Promise<void> {
  await file.datasync().catch(() => {});
  await file.close().catch(() => {});
}

function countLines(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) count++;
  return count;
}
