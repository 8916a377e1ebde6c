import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { quote, SeracError } from "../../base/errors.js";
import { isAbsent } from "../system-error.js";
import { WORK_FOLDER } from "./layout.js";

/**
 * Tells a missing object from a missing store. A folder that was moved or unmounted looks empty, so reads would find
 * the end of every log, and a write would begin a second store in its place.
 */
export class Presence {
  private readonly workFolder: string;
  private wasSeen = false;

  constructor(private readonly root: string) {
    this.workFolder = join(root, WORK_FOLDER);
    this.isEvident();
  }

  /** One system call. False proves nothing: a store that nobody has written has no work folder. */
  isEvident(): boolean {
    return existsSync(this.workFolder) && (this.wasSeen = true);
  }

  /** To be called before anything is taken to be absent, or a folder is made. */
  check(): void {
    if (this.isEvident() || !this.wasSeen || hasEntries(this.root)) return;
    throw new SeracError(
      "unavailable",
      `the store's folder ${quote(this.root)} is gone or empty; mount its disk or move it back, or restart Serac to begin a new store there`,
    );
  }
}

function hasEntries(folder: string): boolean {
  try {
    return readdirSync(folder).length > 0;
  } catch (error) {
    if (isAbsent(error)) return false;
    throw error;
  }
}
