import assert from "node:assert/strict";
import { unless } from "../../../src/base/errors.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { QueryHit } from "../../../src/engine/operations.js";
import type { ObjectVersion } from "../../../src/objects/records.js";
import { lineChunks, standInVector } from "../../support/stand-ins.js";
import { DIMENSIONS } from "../node.js";
import { bucket, KEYS } from "./history.js";
import { nameOf, type World } from "./world.js";

export const tagOf = (object: ObjectVersion | undefined) => object?.tags[0]?.[1];

export async function getObject(engine: Engine, { history, texts }: World, key: string) {
  const from = history.now;
  const object = (await engine.objects.head({ bucket, key }).catch(unless("not_found")))?.version;
  const states = history.moments.slice(from).map(({ keys }) => keys[key].object);
  assert(
    states.some((state) => state?.id === object?.id && tagOf(state) === tagOf(object)),
    `a read of ${key} was never right while it ran`,
  );
  if (!object) return undefined;
  const parts = [];
  for await (const part of engine.objects.readBody(bucket, object)) parts.push(part);
  assert.equal(Buffer.concat(parts).toString(), texts.get(object.etag), `${key} has the wrong body`);
  return object;
}

export async function getStatus(engine: Engine, world: World, key: string) {
  const from = world.history.now;
  const { state, reason } = await engine.policies.bucketStatus({ bucket, key });
  const states = world.history.moments.slice(from).map(({ keys, generation }) => {
    const { work } = keys[key];
    return work && work.generation === generation ? work.state : "pending";
  });
  // The queue still says "indexed" of an object whose index was dropped.
  const isDropped = world.history.hasDropped && state === "failed" && /has been deleted/.test(reason ?? "");
  assert(states.includes(isDropped ? "indexed" : state), `the status of ${key} was never right while it was read`);
}

/** Lists a whole index, and checks every source in it. */
export async function queryIndex(engine: Engine, world: World, index: string) {
  const { history, floors, foreign } = world;
  const from = history.now;
  const floorsBefore = new Map(floors);
  const foreignBefore = [...(foreign.get(index) ?? [])];
  const request = { ...nameOf(index), where: "true", topK: 1000, includeVectors: true };
  const hits = (await engine.query(request).catch(unless("not_found")))?.hits ?? [];
  const chunks = hits.filter(({ metadata }) => metadata.origin === bucket);
  const recipes = new Set(chunks.map(({ metadata }) => `${String(metadata.model)} ${String(metadata.chunking)}`));
  assert(recipes.size <= 1, `one query shows several models or chunkings: ${[...recipes].join()}`);

  for (const key of KEYS) {
    const own = chunks.filter(({ metadata }) => metadata.source === key);
    const isPromised = history.moments
      .slice(from)
      .every(({ record, keys }) => record.policy?.index === index && keys[key].isPromised);
    assert(own.length > 0 || !isPromised || world.hasDrops, `${key} was called indexed, and is not in ${index}`);
    if (own.length === 0) continue;
    const settled = history.moments.findLastIndex(({ keys }, at) => at <= from && keys[key].work?.state !== "pending");
    const id = `${index} ${key}`;
    const at = checkChunks(world, key, own, Math.max(settled, floorsBefore.get(id) ?? 0));
    floors.set(id, Math.max(at, floors.get(id) ?? 0));
    world.count("source in a query");
  }
  for (const key of world.hasDrops ? [] : foreignBefore)
    assert(!foreign.get(index)!.has(key) || hits.some((hit) => hit.key === key), `foreign row ${key} is lost`);
  return chunks;
}

/** Returns the first moment from `floor` at which the key was as its chunks say. */
function checkChunks({ history, texts }: World, key: string, hits: readonly QueryHit[], floor: number) {
  const { version, mark, model, chunking } = hits[0].metadata;
  const at = history.moments.findIndex(
    ({ keys: { [key]: state } }, at) => at >= floor && state.object?.id === version && tagOf(state.object) === mark,
  );
  assert(at >= 0, `${key} has gone back to an older state, or one that it never had`);
  const whole = texts.get(history.moments[at].keys[key].object!.etag)!;
  const expected = lineChunks(whole, parseInt(String(chunking))).map(({ text }, i) => [
    `${bucket}/${key}#${i}`,
    [version, mark, text, Array.from(standInVector(String(model), DIMENSIONS[String(model)], text))],
  ]);
  const found = hits.map(({ key, metadata, text, vector }) => [key, [metadata.version, metadata.mark, text, vector]]);
  assert.deepEqual(Object.fromEntries(found), Object.fromEntries(expected), `${key} is not one whole version`);
  return at;
}
