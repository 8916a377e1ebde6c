import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { hasCode, SeracError } from "../base/errors.js";
import { decodeCheckedJson, encodeCheckedJson } from "../storage/checked-json.js";
import type { Store } from "../storage/store.js";
import { SEGMENTS } from "./source.js";

const FORMAT_VERSION = 1;

/** With no token and not done, it has not begun. */
export interface SegmentProgress {
  /** Those before the token. The target has acknowledged them all. */
  readonly rows: number;
  readonly token?: string;
  readonly isDone?: boolean;
}

export interface Progress {
  readonly sourceCreationTime: number;
  /** Whether the target had no rows when the first run began, so that it should end with the source's and no others. */
  readonly beganEmpty: boolean;
  readonly segments: SegmentProgress[];
}

/** What a checkpoint is for. */
export interface Route {
  readonly sourceHost: string;
  readonly sourceArn: string;
  /** It holds the store's location and the index's UUID, so an index that is made again has another. */
  readonly targetTable: string;
}

export function noProgress(sourceCreationTime: number, beganEmpty: boolean): Progress {
  return { sourceCreationTime, beganEmpty, segments: Array.from({ length: SEGMENTS }, () => ({ rows: 0 })) };
}

export function rowsOf(segments: readonly SegmentProgress[]): number {
  return segments.reduce((sum, { rows }) => sum + rows, 0);
}

/** How far an import has got. Each write replaces it whole and durably, so whichever one a crash leaves is true. */
export class Checkpoint {
  private readonly key: string;
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly store: Store,
    private readonly route: Route,
  ) {
    const name = JSON.stringify([route.sourceHost, route.sourceArn, route.targetTable]);
    this.key = `${createHash("sha256").update(name).digest("hex").slice(0, 32)}.json`;
  }

  async read(): Promise<Progress | undefined> {
    const stored = await this.store.get(this.key);
    try {
      return stored && decodeCheckedJson<{ progress: Progress }>(this.key, FORMAT_VERSION, stored.bytes).progress;
    } catch (cause) {
      if (!hasCode(cause, "corrupt") && !hasCode(cause, "unsupported")) throw cause;
      throw new SeracError(
        cause.code,
        `cannot resume: ${cause.message.replace(this.key, () => `${this.store.url}/${this.key}`)}; --restart copies everything again`,
        { cause },
      );
    }
  }

  /** The route is for whoever opens the file. */
  write(progress: Progress): Promise<void> {
    return this.inTurn(() =>
      this.store.put(this.key, encodeCheckedJson(this.key, FORMAT_VERSION, { ...this.route, progress })),
    );
  }

  remove(): Promise<void> {
    return this.inTurn(() => this.store.delete(this.key));
  }
}
