import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { hasCode, unless } from "../../../src/base/errors.js";
import type { Engine } from "../../../src/engine/engine.js";
import { MIN_PART_BYTES } from "../../../src/objects/limits.js";
import type { Cluster } from "../cluster.js";
import { pick } from "../draw.js";
import type { Operations } from "../scenario.js";
import { bucket, EXPIRING, type History, latestOf, type Pending } from "./history.js";

const KEYS = ["kept/a", "kept/b", `${EXPIRING}a`, `${EXPIRING}b`];
/** Only conditional writes touch it. */
export const COUNTER = "counter";

export interface World {
  readonly cluster: Cluster;
  readonly history: History;
  /** The MD5 of the whole body, by ETag. */
  readonly digests: Map<string, string>;
  /** The ETags of the counter that an acknowledged write has replaced. */
  readonly replaced: Set<string>;
  serial: number;
}

type Operation = (engine: Engine, world: World) => Promise<unknown>;

const md5 = (...parts: Uint8Array[]) => parts.reduce((hash, part) => hash.update(part), createHash("md5")).digest();
const someKey = ({ cluster }: World) => pick(cluster.random, KEYS);
const newBody = (world: World) => Buffer.from(`body ${++world.serial}`);

async function send<T>({ history }: World, request: Pending, apply: () => Promise<T>) {
  history.pending.add(request);
  history.requests.push(request);
  try {
    const reply = await apply();
    history.pending.delete(request);
    return reply;
  } catch (error) {
    if (!hasCode(error, "unknown_outcome")) history.pending.delete(request);
    throw error;
  }
}

/** A write may share its log entry with the next change of its key, which can hide it. */
async function write(world: World, request: Pending & { etag: string }, apply: () => Promise<unknown>) {
  const { history } = world;
  const rivalsAt = () => [...history.pending].some((other) => other !== request && other.key === request.key);
  const [hadRivals, first] = [rivalsAt(), history.requests.length];
  await send(world, request, apply);
  const mayBeHidden = hadRivals || history.requests.slice(first + 1).some(({ key }) => key === request.key);
  assert(history.etags.has(request.etag) || mayBeHidden, `an acknowledged write of ${request.key} is lost`);
}

export function put(engine: Engine, world: World, key: string, ifMatch?: string[]) {
  const body = newBody(world);
  const etag = md5(body).toString("hex");
  world.digests.set(etag, etag);
  return write(world, { kind: "write", key, etag }, () =>
    engine.objects.put({ bucket, key, body, conditions: { ifMatch } }),
  );
}

const increment: Operation = async (engine, world) => {
  const { etag } = (await get(engine, world, COUNTER))!;
  await put(engine, world, COUNTER, [etag]);
  assert(!world.replaced.has(etag), "two conditional writes replaced one version");
  world.replaced.add(etag);
};

/** Each step goes to any node. Some parts are sent twice, and some uploads are aborted, forgotten or completed twice. */
const upload: Operation = async (engine, world) => {
  const { cluster } = world;
  const { random } = cluster;
  const key = someKey(world);
  const name = { bucket, key, uploadId: (await engine.objects.uploads.create({ bucket, key })).uploadId };
  const bodies = [...(random() < 0.04 ? [Buffer.alloc(MIN_PART_BYTES, world.serial)] : []), newBody(world)];
  const putPart = (body: Buffer, i: number) =>
    cluster.onAnyNode(({ objects }) => objects.uploads.putPart({ ...name, partNumber: i + 1, body }));
  if (random() < 0.4) await putPart(newBody(world), pick(random, [0, 4]));
  const parts = (await Promise.all(bodies.map(putPart))).map(({ partNumber, etag }) => ({ partNumber, etag }));
  if (random() < 0.2) return;
  if (random() < 0.2) await cluster.linger(engine);
  const id = name.uploadId;
  if (random() < 0.3)
    void cluster.beside("abort an upload", ({ objects }) =>
      send(world, { kind: "abort", key, id }, () => objects.uploads.abort(name)),
    );

  const etag = `${md5(...parts.map((part) => Buffer.from(part.etag, "hex"))).toString("hex")}-${parts.length}`;
  world.digests.set(etag, md5(...bodies).toString("hex"));
  const complete = ({ objects }: Engine) =>
    write(world, { kind: "write", key, etag, id }, () => objects.uploads.complete({ ...name, parts }));
  if (random() < 0.3) void cluster.beside("complete an upload again", complete);
  await cluster.onAnyNode(complete);
  cluster.count(parts.length > 1 ? "upload of two parts" : "upload of one part");
};

export async function get({ objects }: Engine, { history, digests }: World, key: string) {
  const first = history.moments.length - 1;
  const object = (await objects.head({ bucket, key }).catch(unless("not_found")))?.version;
  const isShown = history.moments.slice(first).some((moment) => {
    const latest = latestOf(moment, key);
    return object?.id === (latest?.deleteMarker ? undefined : latest?.id);
  });
  assert(isShown, `a read of ${key} was never right while it ran`);
  if (!object) return undefined;
  const body = await buffer(objects.readBody(bucket, object));
  assert.equal(md5(body).toString("hex"), digests.get(object.etag), `${key} has the wrong body`);
  return object;
}

const remove: Operation = ({ objects }, world) => {
  const key = someKey(world);
  return send(world, { kind: "delete", key }, () => objects.delete({ bucket, key }));
};

const purge: Operation = ({ policies }, world) => {
  const key = someKey(world);
  return send(world, { kind: "purge", key }, () => policies.purge({ bucket, keys: [key] }));
};

function onSomeVersion(
  act: (engine: Engine, world: World, name: { bucket: string; key: string; versionId: string }) => Promise<unknown>,
): Operation {
  return async (engine, world) => {
    const { history, cluster } = world;
    const version = pick(
      cluster.random,
      history.latest.versions.filter(({ key, deleteMarker }) => key !== COUNTER && !deleteMarker),
    );
    if (version && history.isVersioned)
      await act(engine, world, { bucket, key: version.key, versionId: version.versionId });
  };
}

const removeVersion = onSomeVersion(({ objects }, world, name) =>
  send(world, { kind: "delete a version", key: name.key, id: name.versionId }, () => objects.delete(name)),
);

const hold = onSomeVersion(async (engine, world, name) => {
  await engine.objects.setLegalHold(name, true);
  await world.cluster.linger(engine);
  await send(world, { kind: "release", id: name.versionId }, () => engine.objects.setLegalHold(name, false));
});

export function setRule({ objects }: Engine, world: World, isOn: boolean) {
  const [filter, period] = [{ prefix: EXPIRING }, { days: 1 }];
  const rule = { enabled: true, filter, expiration: period, noncurrentExpiration: period, abortUploadsAfterDays: 1 };
  return send(world, { kind: "set the rule" }, () => objects.buckets.setLifecycle(bucket, isOn ? [rule] : []));
}

export const OPERATIONS: Operations<World> = {
  "put an object": [8, (engine, world) => put(engine, world, someKey(world)), "essential"],
  "get an object": [6, (engine, world) => get(engine, world, someKey(world)), "essential"],
  "write on a condition": [5, increment],
  upload: [5, upload],
  "delete an object": [2, remove],
  "delete a version": [1.5, removeVersion],
  "hold a version": [1.5, hold],
  "purge an object": [1, purge],
  "set the lifecycle": [1.5, (engine, world) => setRule(engine, world, world.cluster.random() < 0.8)],
};
