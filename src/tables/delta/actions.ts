// The actions of a Delta log that matter to a reader. A checkpoint's rows take the same shapes as a commit's lines.
import { z } from "zod";
import { asBuffer } from "../../base/bytes.js";
import { corrupt, messageOf } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import { Pacer } from "../../base/pacer.js";

const count = z.int().nonnegative();

const textMap = z
  .custom<Record<string, string | null>>(
    (map) => isJsonObject(map) && Object.values(map).every((value) => typeof value === "string" || value === null),
    "expected an object of strings",
  )
  .nullish()
  .transform((map): ReadonlyMap<string, string | null> => new Map(Object.entries(map ?? {})));

const deletionVectorShape = z.object({
  storageType: z.string(),
  pathOrInlineDv: z.string(),
  offset: count.nullish(),
  sizeInBytes: count,
  cardinality: count,
});

const removeShape = z.object({ path: z.string(), deletionVector: deletionVectorShape.nullish() });
const addShape = removeShape.extend({
  size: count,
  modificationTime: z.number().catch(0),
  partitionValues: textMap,
  stats: z.string().nullish(),
});

const metadataShape = z.object({
  id: z.string(),
  format: z.object({ provider: z.string().nullish() }).nullish(),
  schemaString: z.string().nullish(),
  partitionColumns: z.array(z.string()).nullish(),
  configuration: textMap,
});

const protocolShape = z.object({ minReaderVersion: z.int(), readerFeatures: z.array(z.string()).nullish() });

/** Writers may put anything in a commit's information. */
const time = z.int().optional().catch(undefined);

const actionShape = z.object({
  add: addShape.nullish(),
  remove: removeShape.nullish(),
  metaData: metadataShape.nullish(),
  protocol: protocolShape.nullish(),
  sidecar: z.object({ path: z.string(), sizeInBytes: count }).nullish(),
  commitInfo: z.object({ inCommitTimestamp: time, timestamp: time }).optional().catch(undefined),
});

export type Action = z.output<typeof actionShape>;
export type AddFile = z.output<typeof addShape>;
export type DeletionVector = z.output<typeof deletionVectorShape>;
export type DeltaMetadata = z.output<typeof metadataShape>;
export type Protocol = z.output<typeof protocolShape>;

export function parseAction(path: string, value: unknown): Action {
  const result = actionShape.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  throw corrupt(path, `breaks the Delta protocol at ${issue.path.join(".") || "an action"}: ${issue.message}`);
}

const LINE_FEED = 0x0a;
const UNITS_PER_LINE = 20;

/** A commit, or a checkpoint in JSON. Line by line, since a commit can outgrow a string. */
export async function parseActionLines(path: string, bytes: Uint8Array): Promise<Action[]> {
  const buffer = asBuffer(bytes);
  const pacer = new Pacer();
  const actions: Action[] = [];
  for (let start = 0, line = 1; start < buffer.length; line++) {
    const found = buffer.indexOf(LINE_FEED, start);
    const end = found < 0 ? buffer.length : found;
    const text = buffer.toString("utf8", start, end).trim();
    start = end + 1;
    if (text === "") continue;
    let value: unknown;
    try {
      value = JSON.parse(text);
    } catch (error) {
      throw corrupt(path, `is not valid JSON in line ${line}: ${messageOf(error)}`, error);
    }
    actions.push(parseAction(path, value));
    if (pacer.spend(UNITS_PER_LINE)) await pacer.rest();
  }
  if (actions.length === 0) throw corrupt(path, "is empty");
  return actions;
}

/** When a commit says that it was made. Unlike its file's time, this survives a copy of the table. */
export function commitTimeOf(actions: readonly Action[]): number | undefined {
  const info = actions.find(({ commitInfo }) => commitInfo)?.commitInfo;
  return info?.inCommitTimestamp ?? info?.timestamp;
}

/** With the path, it names a logical file. Empty if nothing is deleted. */
export function deletionIdOf(vector: DeletionVector | null | undefined): string {
  if (!vector) return "";
  return `${vector.storageType}${vector.pathOrInlineDv}${typeof vector.offset === "number" ? `@${vector.offset}` : ""}`;
}
