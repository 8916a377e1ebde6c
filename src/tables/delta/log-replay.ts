// A Delta table's state at one version, from a checkpoint or an earlier state and the commits after it.
import { corrupt, SeracError } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { ListedFile } from "../files/file-system.js";
import { isSameFile } from "../files/same-file.js";
import { inParallel } from "../table-files.js";
import {
  type Action,
  type AddFile,
  commitTimeOf,
  deletionIdOf,
  type DeltaMetadata,
  parseActionLines,
  type Protocol,
} from "./actions.js";
import { readCheckpoint } from "./checkpoint.js";
import { lastCheckpointOf, listLog, type LogListing } from "./log-listing.js";
import { commitPath, type DeltaFolder, LOG_FOLDER, resolveUri } from "./paths.js";
import { checkProtocol } from "./protocol.js";

export interface DeltaSnapshot {
  readonly version: number;
  readonly committedAtMs: number | undefined;
  readonly protocol: Protocol;
  readonly metadata: DeltaMetadata;
  /** By absolute path. */
  readonly liveFiles: ReadonlyMap<string, AddFile>;
  /** The version's own file in the log. While it is unchanged, this is still the same table. */
  readonly logFile: ListedFile;
}

interface Replay {
  protocol?: Protocol;
  metadata?: DeltaMetadata;
  readonly liveFiles: Map<string, AddFile>;
}

/** Each takes about 1 KiB of memory. */
const MAX_LIVE_FILES = 2_000_000;
const COMMITS_AT_ONCE = 16;
/** An earlier state further behind a checkpoint than this is dearer to go on from than the checkpoint. */
const MAX_COMMITS_BEHIND = 32;

export interface ReplayOptions {
  /** By default the newest. */
  readonly version?: number;
  /** A state of the same table that may save reading. */
  readonly earlier?: DeltaSnapshot;
}

export async function readSnapshot(table: DeltaFolder, options: ReplayOptions = {}): Promise<DeltaSnapshot> {
  const listing = await listFor(table, options);
  const version = options.version ?? listing.newest;
  if (version === undefined) {
    throw new SeracError("not_found", `there is no Delta table at "${table.folder}": its log is empty`);
  }
  if (version > (listing.newest ?? -1)) {
    throw new SeracError(
      "not_found",
      `the Delta table at "${table.folder}" has no version ${version}; its newest is ${listing.newest ?? "none"}`,
    );
  }
  const checkpoint = listing.checkpoints.findLast((found) => found.version <= version);
  const earlier = usable(options.earlier, listing, version, checkpoint?.version ?? 0);
  const commits = commitsBetween(table, listing, (earlier?.version ?? checkpoint?.version ?? -1) + 1, version);

  const state: Replay = { ...earlier, liveFiles: new Map(earlier?.liveFiles) };
  if (checkpoint && !earlier) {
    for await (const actions of readCheckpoint(table, checkpoint)) await apply(table, state, actions);
  }
  let last: Action[] | undefined;
  for (let at = 0; at < commits.length; at += COMMITS_AT_ONCE) {
    const read = await inParallel(commits.slice(at, at + COMMITS_AT_ONCE), (file) => readCommit(table, file));
    for (const actions of read) await apply(table, state, actions);
    last = read.at(-1);
  }

  const { protocol, metadata, liveFiles } = state;
  if (protocol) checkProtocol(table.folder, protocol);
  if (!protocol || !metadata) {
    throw corrupt(
      `${table.folder}/${LOG_FOLDER}`,
      `has no ${protocol ? "metadata" : "protocol"} at version ${version}`,
    );
  }
  const commit = listing.commits.get(version);
  // A version without its commit has a checkpoint, or `commitsBetween` has refused it.
  const logFile = commit ?? checkpoint!.parts[0]!;
  last ??= commit && (await readCommit(table, commit));
  const committedAtMs = commitTimeOf(last ?? []) ?? logFile.modifiedAtMs;
  return { version, committedAtMs, protocol, metadata, liveFiles, logFile };
}

export async function readCommit({ files }: DeltaFolder, { path }: ListedFile): Promise<Action[]> {
  return parseActionLines(path, await files.read(path));
}

/** Two requests, and no LIST. The next commit is looked for first, since cleanup deletes a log from its start. */
export async function isNewest(table: DeltaFolder, { version, logFile }: DeltaSnapshot): Promise<boolean> {
  if (await table.files.stat(commitPath(table, version + 1))) return false;
  return isSameFile(await table.files.stat(logFile.path), logFile);
}

/** As little of the log as has a checkpoint to start from. */
async function listFor(table: DeltaFolder, { version = Infinity, earlier }: ReplayOptions): Promise<LogListing> {
  const pointer = await lastCheckpointOf(table);
  if (pointer > 0 && pointer <= version) {
    const isClose = earlier !== undefined && pointer - earlier.version <= MAX_COMMITS_BEHIND;
    const listing = await listLog(table, isClose ? Math.min(pointer, earlier.version) : pointer);
    if (listing.checkpoints.some((found) => found.version <= version)) return listing;
  }
  return listLog(table, 0);
}

function usable(
  earlier: DeltaSnapshot | undefined,
  { commits }: LogListing,
  version: number,
  checkpointVersion: number,
): DeltaSnapshot | undefined {
  if (!earlier || earlier.version > version || checkpointVersion - earlier.version > MAX_COMMITS_BEHIND) return;
  for (let next = earlier.version + 1; next <= checkpointVersion; next++) if (!commits.has(next)) return;
  return isSameFile(commits.get(earlier.version), earlier.logFile) ? earlier : undefined;
}

function commitsBetween(table: DeltaFolder, listing: LogListing, first: number, last: number): ListedFile[] {
  const commits: ListedFile[] = [];
  for (let version = first; version <= last; version++) {
    const commit = listing.commits.get(version);
    const oldest = listing.checkpoints[0]?.version;
    if (!commit && version === 0 && oldest !== undefined) {
      throw new SeracError(
        "not_found",
        `version ${last} of the Delta table at "${table.folder}" was cleaned out of its log; the oldest is ${oldest}`,
      );
    }
    if (!commit) throw corrupt(commitPath(table, version), "is missing, and the log cannot be read past it");
    commits.push(commit);
  }
  return commits;
}

/** The actions of one commit have no order, so a remove takes away only the file with its own deletion vector. */
async function apply(table: DeltaFolder, state: Replay, actions: readonly Action[]): Promise<void> {
  const { liveFiles } = state;
  const pacer = new Pacer();
  for (const { remove } of actions) {
    if (!remove) continue;
    const path = resolveUri(table, remove.path);
    if (deletionIdOf(liveFiles.get(path)?.deletionVector) === deletionIdOf(remove.deletionVector)) {
      liveFiles.delete(path);
    }
    if (pacer.spend(2)) await pacer.rest();
  }
  for (const { add, protocol, metaData } of actions) {
    if (add) liveFiles.set(resolveUri(table, add.path), add);
    state.protocol = protocol ?? state.protocol;
    state.metadata = metaData ?? state.metadata;
    if (pacer.spend(2)) await pacer.rest();
  }
  if (liveFiles.size > MAX_LIVE_FILES) {
    throw new SeracError(
      "unsupported",
      `the Delta table at "${table.folder}" has more than ${MAX_LIVE_FILES} data files; OPTIMIZE it first`,
    );
  }
}
