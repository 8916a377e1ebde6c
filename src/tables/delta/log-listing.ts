// Which commits and checkpoints a log holds.
import { unless } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import type { ListedFile } from "../files/file-system.js";
import { type DeltaFolder, LOG_FOLDER, logPath, padVersion } from "./paths.js";

export interface Checkpoint {
  readonly version: number;
  readonly parts: readonly ListedFile[];
}

export interface LogListing {
  /** By version. */
  readonly commits: ReadonlyMap<number, ListedFile>;
  /** The complete ones, oldest first. */
  readonly checkpoints: readonly Checkpoint[];
  /** Undefined if there is neither. */
  readonly newest: number | undefined;
}

const COMMIT = /^(\d{20})\.json$/;
const WHOLE_CHECKPOINT = /^(\d{20})\.checkpoint\.(?:parquet|[^./]+\.(?:parquet|json))$/;
const CHECKPOINT_PART = /^(\d{20})\.checkpoint\.\d{10}\.(\d{10})\.parquet$/;

/** From the version `from` on. */
export async function listLog(table: DeltaFolder, from: number): Promise<LogListing> {
  const { files } = table;
  const prefix = files.canonical(logPath(table, ""));
  const commits = new Map<number, ListedFile>();
  const checkpoints: Checkpoint[] = [];
  const partial = new Map<string, ListedFile[]>();
  let newest: number | undefined;
  for await (const file of files.list(`${table.folder}/${LOG_FOLDER}`, logPath(table, padVersion(from)))) {
    const name = files.canonical(file.path).slice(prefix.length);
    // Sidecars and staged commits, of which there may be many, come after every version.
    if (name >= "_") break;
    const version = Number(name.slice(0, 20));
    if (version < from) continue;
    const total = CHECKPOINT_PART.exec(name)?.[2];
    if (COMMIT.test(name)) commits.set(version, file);
    // An empty checkpoint is what a writer that failed leaves on some file systems.
    else if (file.sizeBytes === 0) continue;
    else if (WHOLE_CHECKPOINT.test(name)) checkpoints.push({ version, parts: [file] });
    else if (total !== undefined) {
      const key = `${version}.${total}`;
      const parts = partial.get(key) ?? [];
      partial.set(key, parts);
      if (parts.push(file) !== Number(total)) continue;
      checkpoints.push({ version, parts });
    } else continue;
    newest = version;
  }
  return { commits, checkpoints, newest };
}

/** The version in `_last_checkpoint`. That file only saves listing, so without a sound one the whole log counts. */
export async function lastCheckpointOf(table: DeltaFolder): Promise<number> {
  const bytes = await table.files.read(logPath(table, "_last_checkpoint")).catch(unless("corrupt"));
  try {
    const pointer: unknown = JSON.parse(new TextDecoder().decode(bytes));
    const version = isJsonObject(pointer) ? pointer.version : undefined;
    return typeof version === "number" && Number.isSafeInteger(version) && version > 0 ? version : 0;
  } catch {
    return 0;
  }
}
