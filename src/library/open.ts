import { z } from "zod";
import { list, parseBody, satisfying, strict } from "../api/v1/schemas.js";
import { messageOf, refuse, SeracError } from "../base/errors.js";
import { isJsonObject } from "../base/json.js";
import { seracOn } from "../client/methods.js";
import type { Serac } from "../client/serac.js";
import { openEngine } from "../engine/open-engine.js";
import { startBackground } from "../engine/start-background.js";
import { ENCRYPTION_ALGORITHMS } from "../storage/s3/encryption.js";
import { EngineBackend } from "./engine-backend.js";

export interface OpenOptions {
  /** A folder, which is made if it is missing, or `s3://bucket/prefix`. */
  readonly store: string;
  /** For an `s3://` store. Credentials are found as the AWS SDK finds them. */
  readonly s3?: {
    readonly endpoint?: string;
    readonly region?: string;
    /** Asked of the store with every write. */
    readonly encryption?: { readonly algorithm: "AES256" | "aws:kms"; readonly kmsKey?: string };
  };
  /** For the disk cache and downloaded models; `~/.cache/serac` by default. */
  readonly cacheFolder?: string;
  /** The most to cache of an S3 store; 10 GiB by default. */
  readonly diskCacheBytes?: number;
  /** RAM for segments; a quarter of the machine's by default. Builds may take as much again. */
  readonly memoryBytes?: number;
  /** Models are read from here, and nothing is downloaded. */
  readonly modelFolder?: string;
  /** A JSON file that defines embedding models of your own. */
  readonly modelsFile?: string;
  /** A JSON file that defines other Iceberg REST catalogs. */
  readonly catalogsFile?: string;
  /** Folders and `s3://` prefixes, beside the store, in which tables may lie. */
  readonly allowedLocations?: readonly string[];
  /** Seals the secrets of the keys that `createKey` makes. */
  readonly masterKey?: string;
  /** The OpenAI-compatible endpoint that writes answers. */
  readonly chat?: {
    readonly url: string;
    readonly model?: string;
    readonly apiKey?: string;
    readonly timeoutMs?: number;
  };
  /** Is told of failed background work and the like. By default each notice is a process warning. */
  readonly onNotice?: (message: string) => void;
}

const text = z.string().optional();
const bytes = z.number().min(0).optional();

const OPTIONS = strict({
  store: satisfying<string>("a folder or an s3:// URL", (input) => typeof input === "string" && input !== ""),
  s3: strict({
    endpoint: text,
    region: text,
    encryption: strict({ algorithm: z.enum(ENCRYPTION_ALGORITHMS), kmsKey: text }).optional(),
  }).optional(),
  cacheFolder: text,
  diskCacheBytes: bytes,
  memoryBytes: bytes,
  modelFolder: text,
  modelsFile: text,
  catalogsFile: text,
  allowedLocations: list(z.string()).optional(),
  masterKey: text,
  chat: strict({ url: z.string(), model: text, apiKey: text, timeoutMs: z.number().optional() }).optional(),
  onNotice: satisfying<(message: string) => void>("a function", (input) => typeof input === "function").optional(),
} satisfies Record<keyof OpenOptions, z.ZodType>);

/** Opens a store in this process, and works on it in the background as a server does, until `close`. */
export async function open(options: OpenOptions): Promise<Serac> {
  if (!isJsonObject(options)) refuse('open takes an object, such as { store: "./serac-data" }');
  const { onNotice = warn, ...settings } = parseBody(z.object({ options: OPTIONS }), { options }).options;
  const engine = await openEngine({ ...settings, onNotice }).catch((cause: unknown) => {
    if (cause instanceof SeracError) throw cause;
    throw new SeracError("unavailable", `cannot open the store: ${messageOf(cause)}`, { cause });
  });
  const serac = seracOn(new EngineBackend({ engineFor: async () => engine, opened: async () => engine, explain }));
  startBackground(engine);
  return serac;
}

function warn(message: string): void {
  process.emitWarning(message, "SeracNotice");
}

/** As a client makes of a server's "internal". */
function explain(cause: unknown): SeracError {
  if (cause instanceof SeracError) return cause;
  return new SeracError("unknown_outcome", `Serac failed unexpectedly: ${messageOf(cause)}`, { cause });
}
