import type { Engine } from "../../../src/engine/engine.js";
import { ObjectError } from "../../../src/objects/errors.js";
import { DIMENSIONS } from "../node.js";
import type { Operations } from "../scenario.js";
import { bucket, KEYS } from "./history.js";
import { getObject, getStatus, queryIndex } from "./reads.js";
import { type Change, INDEXES, nameOf, VECTOR_BUCKET, type World } from "./world.js";

type Operation = (engine: Engine, world: World, key: string) => Promise<unknown>;

async function change(world: World, intent: Omit<Change, "from">, apply: () => Promise<unknown>) {
  const entry: Change = { ...intent, from: world.history.now };
  world.changes.push(entry);
  try {
    await apply();
    entry.to = world.history.now;
  } catch (error) {
    entry.isRefused = error instanceof ObjectError;
    throw error;
  }
}

export const put: Operation = (engine, world, key) => {
  const { etag, body } = world.newText();
  return change(world, { key, engine, explains: (state) => state?.etag === etag }, () =>
    engine.objects.put({ bucket, key, body }),
  );
};

const multipart: Operation = async (engine, world, key) => {
  const { uploads } = engine.objects;
  const { etag, body } = world.newText(true);
  const { uploadId } = await uploads.create({ bucket, key });
  const part = await uploads.putPart({ bucket, key, uploadId, partNumber: 1, body });
  await change(world, { key, engine, explains: (state) => state?.etag === etag }, () =>
    uploads.complete({ bucket, key, uploadId, parts: [{ partNumber: 1, etag: part.etag }] }),
  );
};

const copy: Operation = async (engine, world, key) => {
  const original = await getObject(engine, world, world.pick(KEYS.filter((other) => other !== key)));
  if (!original || original.uploadId) return;
  world.copied.add(world.texts.get(original.etag)!);
  const source = { bucket, key: original.key, conditions: { ifMatch: [original.etag] } };
  await change(world, { key, engine, explains: (state) => state?.etag === original.etag }, () =>
    engine.objects.copy({ bucket, key, source }),
  );
};

const remove: Operation = (engine, world, key) =>
  change(world, { key, engine, explains: (state) => !state }, () => engine.objects.delete({ bucket, key }));

const removeVersion: Operation = async (engine, world, key) => {
  const { items } = await engine.objects.listVersions({ bucket, prefix: key });
  if (items.length === 0) return;
  const { versionId } = world.pick(items.slice(0, 2));
  await change(world, { key, engine, explains: () => true }, () => engine.objects.delete({ bucket, key, versionId }));
};

const retag: Operation = (engine, world, key) => {
  const tag = world.unique("t");
  return change(world, { key, engine, explains: (state) => state?.tag === tag }, () =>
    engine.objects.setTags({ bucket, key }, [["mark", tag]]),
  );
};

const hold: Operation = async ({ objects }, { scheduler, random }, key) => {
  const { versionId } = (await objects.setLegalHold({ bucket, key }, true)).version;
  await scheduler.sleep(random() * 2000);
  await objects.setLegalHold({ bucket, key, versionId }, false);
};

const purge: Operation = async (engine, world, key) => {
  const { history, scheduler } = world;
  const begunAtMs = scheduler.nowMs;
  const texts = new Set(history.moments.flatMap(({ keys }) => world.texts.get(keys[key].object?.etag ?? "") ?? []));
  await change(world, { key, engine, explains: (state) => !state }, () =>
    engine.policies.purge({ bucket, keys: [key] }),
  );
  world.purges.push({ texts: [...texts], begunAtMs, files: new Map(history.files) });
};

export function setPolicy({ policies }: Engine, world: World) {
  const last = world.history.moments.at(-1)!.record.policy;
  const vary = <T>(chance: number, now: T | undefined, choices: T[]) =>
    now === undefined || world.random() < chance ? world.pick(choices) : now;
  return policies.setEmbeddingPolicy({
    bucket,
    vectorBucket: VECTOR_BUCKET,
    index: vary(0.25, last?.index, INDEXES),
    model: vary(0.5, last?.model, Object.keys(DIMENSIONS)),
    chunkSize: vary(0.5, last?.chunkSize, [16, 64]),
    excludeSuffixes: vary(0.3, last?.excludeSuffixes, [[], [".md"]]),
  });
}

const someIndex = (world: World) =>
  (world.random() < 0.8 && world.history.moments.at(-1)!.record.policy?.index) || world.pick(INDEXES);

/** The row stays for a while, and no longer, since it holds up every rebuild. */
const foreignRow = async (engine: Engine, world: World) => {
  const [index, key] = [someIndex(world), world.unique("foreign")];
  const { definition } = await engine.indexes.get(nameOf(index));
  await engine.put(nameOf(index), [{ key, vector: new Array<number>(definition.dimension).fill(1) }], definition);
  world.foreign.get(index)!.add(key);
  await world.scheduler.sleep(world.random() * 4000);
  await queryIndex(engine, world, index);
  world.foreign.get(index)!.delete(key);
  await engine.delete(nameOf(index), [key]);
};

/** The last key is never changed, so that every switch has an untouched object to lose. */
const onSomeKey = (operation: Operation) => (engine: Engine, world: World) =>
  operation(engine, world, world.pick(KEYS.slice(0, -1)));

const retry: Operation = ({ policies }, { random }, key) =>
  policies.retry({ bucket, keys: random() < 0.5 ? [key] : undefined });

const drop = async (engine: Engine, world: World) => world.hasDrops && engine.dropIndex(nameOf(someIndex(world)));

export const OPERATIONS: Operations<World> = {
  "put a document": [18, onSomeKey(put), "essential"],
  "upload a document": [3, onSomeKey(multipart)],
  "copy a document": [3, onSomeKey(copy)],
  "delete a document": [5, onSomeKey(remove)],
  "delete a document's version": [3, onSomeKey(removeVersion)],
  retag: [5, onSomeKey(retag)],
  "hold a document": [1, onSomeKey(hold)],
  "purge a document": [2, onSomeKey(purge)],
  "set the policy": [5, setPolicy],
  "end the policy": [0.5, ({ policies }) => policies.deleteEmbeddingPolicy({ bucket })],
  retry: [2, onSomeKey(retry)],
  "drop the policy's index": [1, drop],
  "foreign row": [2, foreignRow],
  "flush the chunks": [1, (engine, world) => engine.flush(nameOf(someIndex(world)))],
  "optimize the chunks": [1, (engine, world) => engine.optimize(nameOf(someIndex(world)))],
  "get a document": [6, onSomeKey(getObject)],
  status: [3, onSomeKey(getStatus)],
  "query the chunks": [30, (engine, world) => queryIndex(engine, world, someIndex(world)), "essential"],
};
