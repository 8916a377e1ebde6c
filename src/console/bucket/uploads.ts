// Files on their way into a bucket and its index. They go on while the user looks at other views.
import pLimit from "p-limit";
import { hasCode, messageOf } from "../../base/errors.js";
import type { ObjectStatus } from "../../engine/policies/operations.js";
import { Shared } from "../loading/shared.js";
import { serac } from "../serac.js";
import type { KeyedFile } from "./dropped-files.js";

/** "stored" is the end in a bucket with no policy, and "unsent" that of an upload that failed. */
export type FileState = ObjectStatus["state"] | "waiting" | "uploading" | "stored" | "unsent";

export interface Progress extends Omit<ObjectStatus, "key" | "state"> {
  readonly state: FileState;
}

export interface Upload extends KeyedFile {
  progress: Progress;
}

// A browser opens six connections to a server. One is left for the views.
const sending = pLimit(3);
const watching = pLimit(2);
const WAIT_SECONDS = 1;
const PAUSE_AFTER_FAILURE_MS = 3000;
/** Thousands of files change state faster than a page needs drawing. */
const REDRAW_MS = 200;

const isUnsaved = ({ progress: { state } }: Upload): boolean => state === "waiting" || state === "uploading";
export const isUnderWay = (upload: Upload): boolean => isUnsaved(upload) || upload.progress.state === "pending";

export class Uploads {
  readonly list = new Shared<readonly Upload[]>([]);
  private readonly byKey = new Map<string, Upload>();
  /** The last send of each key, which the next one waits for, so that the file dropped last is the one that stays. */
  private readonly sends = new Map<string, Promise<void>>();
  private isRedrawDue = false;

  constructor(private readonly bucket: string) {}

  add(files: readonly KeyedFile[]): void {
    for (const { key, file } of files) {
      const upload: Upload = { key, file, progress: { state: "waiting" } };
      const before = this.sends.get(key);
      this.byKey.set(key, upload);
      this.sends.set(
        key,
        sending(async () => {
          await before;
          await this.send(upload);
        }),
      );
    }
    this.changed();
  }

  /** Follows again those that the server has queued anew: the one with this key, or all that failed. */
  retried(key?: string): void {
    for (const upload of this.byKey.values()) {
      const { state } = upload.progress;
      const isQueued = key === undefined ? state === "failed" : upload.key === key && !isUnderWay(upload);
      if (isQueued) this.advance(upload, { state: "pending" });
    }
  }

  /** Takes them off the list. One that still waits is then never sent. */
  forget(isMeant: (upload: Upload) => boolean): void {
    for (const upload of this.byKey.values()) if (isMeant(upload)) this.byKey.delete(upload.key);
    this.changed();
  }

  private isListed(upload: Upload): boolean {
    return this.byKey.get(upload.key) === upload;
  }

  private async send(upload: Upload): Promise<void> {
    if (!this.isListed(upload)) return;
    const { key, file } = upload;
    this.advance(upload, { state: "uploading" });
    try {
      await serac.putObject({ bucket: this.bucket, key, body: file, contentType: file.type || undefined });
      this.advance(upload, { state: "pending" });
    } catch (error) {
      this.advance(upload, { state: "unsent", reason: messageOf(error) });
    }
  }

  private advance(upload: Upload, progress: Progress): void {
    upload.progress = progress;
    // It goes to the back of the line each time, so that a slow document hides no other's progress.
    if (progress.state === "pending") void watching(() => this.watch(upload));
    this.changed();
  }

  private async watch(upload: Upload): Promise<void> {
    if (!this.isListed(upload)) return;
    try {
      this.advance(upload, await serac.bucketStatus({ bucket: this.bucket, key: upload.key, wait: WAIT_SECONDS }));
    } catch (error) {
      if (hasCode(error, "not_found")) return this.advance(upload, { state: "stored" });
      await new Promise((resolve) => setTimeout(resolve, PAUSE_AFTER_FAILURE_MS));
      this.advance(upload, { state: "pending", reason: messageOf(error) });
    }
  }

  private changed(): void {
    if (this.isRedrawDue) return;
    this.isRedrawDue = true;
    setTimeout(() => {
      this.isRedrawDue = false;
      this.list.set([...this.byKey.values()]);
    }, REDRAW_MS);
  }
}

const byBucket = new Map<string, Uploads>();

export function uploadsTo(bucket: string): Uploads {
  const uploads = byBucket.get(bucket) ?? new Uploads(bucket);
  byBucket.set(bucket, uploads);
  return uploads;
}

addEventListener("beforeunload", (event) => {
  if ([...byBucket.values()].some(({ list }) => list.value.some(isUnsaved))) event.preventDefault();
});
