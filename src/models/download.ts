import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf, quote, SeracError } from "../base/errors.js";
import { backOff, type Runtime } from "../base/runtime.js";
import type { ModelSpec, PinnedFile } from "./catalog.js";

export interface DownloadProgress {
  /** The file's path within the model's repository. */
  readonly file: string;
  /** Starts again from 0 when a download is retried. */
  readonly loadedBytes: number;
  readonly totalBytes?: number;
}

export interface DownloadOptions {
  readonly hubEndpoint: string;
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly onProgress?: (progress: DownloadProgress) => void;
}

const MAX_ATTEMPTS = 4;
/** Skips the backoff's shortest waits, which suit a store and not a hub across the internet. */
const FIRST_BACKOFF_STEP = 4;
const STALL_TIMEOUT_MS = 60_000;
const PARTIAL_SUFFIX = ".partial";
const ABANDONED_AFTER_MS = 3_600_000;

/** The hub or the network failed, as opposed to the local disk. */
class HubFailure extends Error {
  readonly kind: "transient" | "absent" | "permanent";

  constructor(kind: HubFailure["kind"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/**
 * Puts one of a model's files at `target`, whole and verified, or leaves `target` as it was.
 * Processes that race need no lock: each renames its own copy of the same bytes into place.
 */
export async function download(
  spec: ModelSpec,
  file: PinnedFile,
  target: string,
  options: DownloadOptions,
): Promise<void> {
  const hub = parseEndpoint(options.hubEndpoint);
  const urlAt = (revision: string): string => `${hub}/${spec.repository}/resolve/${revision}/${file.path}`;
  const partial = `${target}.${randomUUID()}${PARTIAL_SUFFIX}`;
  let url = urlAt(spec.revision);
  try {
    await mkdir(dirname(target), { recursive: true });
    await removeAbandoned(target, options.runtime);
    try {
      await saveWithRetries(url, file, partial, options);
    } catch (error) {
      if (!(error instanceof HubFailure && error.kind === "absent")) throw error;
      // Some mirrors hold the main branch alone. The digest tells whether it still has the pinned bytes.
      url = urlAt("main");
      await saveWithRetries(url, file, partial, options);
    }
    await rename(partial, target);
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    options.signal.throwIfAborted();
    const ownCopy = `give Serac a local model folder that holds the files of ${spec.repository}`;
    const message =
      cause instanceof HubFailure
        ? `cannot download ${url}: ${cause.message}. Set HF_ENDPOINT to a hub or mirror that serves it, or ${ownCopy}`
        : `cannot save ${url} as "${target}": ${messageOf(cause)}. Choose a writable cache folder with room, or ${ownCopy}`;
    throw new SeracError("unavailable", message, { cause });
  }
}

function parseEndpoint(endpoint: string): string {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  // Checked first, so that no message repeats a password.
  if (endpoint.includes("@")) {
    throw new SeracError("unavailable", "the model hub's address (HF_ENDPOINT) must not hold a user name or password");
  }
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new SeracError(
      "unavailable",
      `the model hub's address (HF_ENDPOINT) is ${quote(endpoint)}; it must be a URL such as "https://huggingface.co"`,
    );
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

/** Deletes what killed downloads left behind. A live one writes to its file far more often than once an hour. */
async function removeAbandoned(target: string, { clock }: Runtime): Promise<void> {
  for (const name of await readdir(dirname(target))) {
    if (!name.startsWith(`${basename(target)}.`) || !name.endsWith(PARTIAL_SUFFIX)) continue;
    const path = join(dirname(target), name);
    const found = await stat(path).catch(() => undefined);
    if (found && clock.now() - found.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { force: true });
  }
}

async function saveWithRetries(url: string, file: PinnedFile, path: string, options: DownloadOptions): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await save(url, file, path, options);
    } catch (cause) {
      if (options.signal.aborted || !(cause instanceof HubFailure) || cause.kind !== "transient") throw cause;
      if (attempt === MAX_ATTEMPTS) throw new HubFailure("permanent", `${cause.message} (${attempt} tries)`, { cause });
      await backOff(options.runtime, FIRST_BACKOFF_STEP + attempt);
    }
  }
}

async function save(url: string, file: PinnedFile, path: string, options: DownloadOptions): Promise<void> {
  const hash = createHash("sha256");
  let loadedBytes = 0;
  // No fsync: a file that a power cut tears fails its digest at the next start, and is downloaded again.
  const output = await open(path, "w");
  try {
    for await (const chunk of bodyOf(url, options)) {
      loadedBytes += chunk.length;
      if (loadedBytes > file.sizeBytes) throw differentFile(`it is longer than ${file.sizeBytes} bytes`);
      hash.update(chunk);
      await output.appendFile(chunk);
      options.onProgress?.({ file: file.path, loadedBytes, totalBytes: file.sizeBytes });
    }
  } finally {
    await output.close();
  }
  if (loadedBytes < file.sizeBytes) {
    throw differentFile(`it has ${loadedBytes} bytes, not ${file.sizeBytes}`, "transient");
  }
  const digest = hash.digest("hex");
  if (digest !== file.sha256) throw differentFile(`its SHA-256 is ${digest}, not ${file.sha256}`);
}

function differentFile(how: string, kind: HubFailure["kind"] = "permanent"): HubFailure {
  return new HubFailure(
    kind,
    `this is not the file that Serac pins (${how}), so either the hub's copy has changed or something on the way altered it`,
  );
}

/** Fails with a `HubFailure` alone. The timeout is on silence, so a slow line can take as long as it needs. */
async function* bodyOf(url: string, { runtime, signal }: DownloadOptions): AsyncGenerator<Uint8Array> {
  const request = new AbortController();
  const abort = (): void => request.abort(signal.reason);
  const watch = (): (() => void) =>
    runtime.clock.schedule(STALL_TIMEOUT_MS, () =>
      request.abort(new Error(`nothing arrived for ${STALL_TIMEOUT_MS / 1000} seconds`)),
    );
  let stopWatching = watch();
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const response = await fetch(url, { signal: request.signal });
    if (!response.ok || !response.body) throw refusal(response.status);
    const reader = response.body.getReader();
    for (let next; !(next = await reader.read()).done;) {
      stopWatching();
      yield next.value;
      stopWatching = watch();
    }
  } catch (cause) {
    throw cause instanceof HubFailure ? cause : new HubFailure("transient", rootCauseOf(cause), { cause });
  } finally {
    stopWatching();
    signal.removeEventListener("abort", abort);
    request.abort();
  }
}

function refusal(status: number): HubFailure {
  const transient = status >= 500 || status === 408 || status === 429;
  const kind = transient ? "transient" : status === 404 ? "absent" : "permanent";
  return new HubFailure(kind, `the hub answered with HTTP status ${status}`);
}

/** `fetch` says only "fetch failed". The reason is its cause, or one cause for each address that it tried. */
function rootCauseOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(rootCauseOf).join("; ");
  return error instanceof Error && error.cause !== undefined ? rootCauseOf(error.cause) : messageOf(error);
}
