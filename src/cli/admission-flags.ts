// The flags that say how much a server takes on.
import { type Command, InvalidArgumentError } from "commander";
import { ADMISSION_DEFAULTS as DEFAULTS, type AdmissionOptions } from "../api/admission/limits.js";
import { MIB } from "../base/bytes.js";
import { parseSize, setting, wholeNumber } from "./flags.js";

export interface AdmissionFlags {
  readonly rateLimit?: number;
  readonly maxRequests?: number;
  readonly maxConnections?: number;
  readonly requestMemory?: number;
  readonly queueTimeout?: number;
}

const MAX_COUNT = 1_000_000;
const MIN_MEMORY_BYTES = 16 * MIB;
const MAX_QUEUE_SECONDS = 120;

export function addAdmissionFlags(command: Command): void {
  const count = wholeNumber(1, MAX_COUNT);
  const options = [
    setting("--rate-limit <count>", "requests a second for a key with no rate of its own").argParser(count),
    setting("--max-requests <count>", `of each kind at once; by default ${DEFAULTS.maxRequests}`).argParser(count),
    setting("--max-connections <count>", `by default ${DEFAULTS.maxConnections}`).argParser(count),
    setting(
      "--request-memory <size>",
      `RAM for bodies and replies; by default ${DEFAULTS.requestMemoryBytes / MIB}MiB`,
    ).argParser(parseMemory),
    setting(
      "--queue-timeout <seconds>",
      `how long a request may wait its turn; by default ${DEFAULTS.queueTimeoutMs / 1000}`,
    ).argParser(parseSeconds),
  ];
  for (const option of options) command.addOption(option.helpGroup("Load options:"));
}

export function admissionOptionsOf(flags: AdmissionFlags): AdmissionOptions {
  const { rateLimit, maxRequests, maxConnections, requestMemory, queueTimeout } = flags;
  return {
    requestsPerSecond: rateLimit,
    maxRequests,
    maxConnections,
    requestMemoryBytes: requestMemory,
    queueTimeoutMs: queueTimeout === undefined ? undefined : queueTimeout * 1000,
  };
}

function parseMemory(text: string): number {
  const bytes = parseSize(text);
  if (bytes < MIN_MEMORY_BYTES) throw new InvalidArgumentError(`Give at least ${MIN_MEMORY_BYTES / MIB}MiB.`);
  return bytes;
}

function parseSeconds(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) <= MAX_QUEUE_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Give a number of seconds from 0 to ${MAX_QUEUE_SECONDS}, such as 0.5.`);
}
