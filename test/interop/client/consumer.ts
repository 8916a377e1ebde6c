// A user's program, which types.test.ts compiles against the package. It is never run.
import { open } from "serac";
import {
  type AnswerEvent,
  connect,
  type QueryHit,
  type ReplyOf,
  type RequestOf,
  type Serac,
  SeracError,
} from "serac/client";

const name = { bucket: "shop", index: "notes" };

export const seracs: Serac[] = [connect("http://127.0.0.1:7420", { fetch }), await open({ store: "data" })];

/** Its type is inferred, and must be one that a declaration file can name. */
export const search = (serac: Serac, text: string) => serac.query({ ...name, text });

export async function rightly(serac: Serac, file: File, signal: AbortSignal) {
  const request: RequestOf<"query"> = { ...name, vector: Float32Array.of(1), params: { since: new Date(), id: 1n } };
  const hits: QueryHit[] = [];
  for await (const hit of serac.paginate("query", request, { signal })) hits.push(hit);
  const sizes: number[] = [];
  for await (const { size } of serac.paginate("listObjects", { bucket: "files" })) sizes.push(size);
  const events: AnswerEvent[] = [];
  for await (const event of serac.streamAnswer({ ...name, text: "why" })) events.push(event);
  const tables: ReplyOf<"listTables"> = await serac.listTables();
  await serac.putDocument({ ...name, source: file.name, body: file, modified: new Date(file.lastModified) });
  const object = await serac.getObject({ bucket: "files", key: "a" });
  return [tables.tables.length, new Blob([await object.bytes()]), await object.text()];
}

export async function wrongly(serac: Serac, error: unknown) {
  // @ts-expect-error: a misspelt property
  await serac.query({ ...name, topk: 3 });
  // @ts-expect-error: no index
  await serac.count({ bucket: "shop" });
  // @ts-expect-error: no request
  await serac.status();
  // @ts-expect-error: no such mode
  await serac.query({ ...name, mode: "fuzzy" });
  // @ts-expect-error: no body
  await serac.putObject({ bucket: "files", key: "a" });
  // @ts-expect-error: a setting of the wrong type
  await serac.setBucketMaintenance({ bucket: "lake", compaction: { enabled: "no" } });
  // @ts-expect-error: no such property of the reply
  void (await serac.retrieve({ ...name, text: "why" })).hits;
  // @ts-expect-error: it has no pages
  serac.paginate("count", name);
  // @ts-expect-error: an index has no key
  for await (const { key } of serac.paginate("listIndexes")) void key;
  // @ts-expect-error: no such code
  void (error instanceof SeracError && error.code === "timeout");
}
