import pLimit from "p-limit";
import { expect } from "vitest";
import { backUp, type BackupOptions } from "../../../src/admin/backup/back-up.js";
import { restore, type RestoreOptions } from "../../../src/admin/backup/restore.js";
import { verifyStore } from "../../../src/admin/verify/verify-store.js";
import { checksum } from "../../../src/base/bytes.js";
import type { Engine } from "../../../src/engine/engine.js";
import { listAll, type Store } from "../../../src/storage/store.js";
import { SteppedClock } from "../../engine/stepped-clock.js";
import { sampleNode, type SampleNodeOptions, sampleRuntime, storeAt, writeSample } from "./sample-store.js";

export type Objects = Map<string, Uint8Array>;

export const [FOLDER, S3] = ["file:///srv/serac", "s3://lake/prod"];

export async function objectsOf(store: Store): Promise<Objects> {
  const objects: Objects = new Map();
  for await (const { key } of listAll(store, "")) objects.set(key, (await store.get(key))!.bytes);
  return objects;
}

/** For comparing a store with itself. */
export async function digestsOf(store: Store) {
  return Array.from(await objectsOf(store), ([key, bytes]) => `${key} ${checksum(bytes)}`);
}

export async function filled(store: Store, objects: Objects) {
  // Side by side, so that a folder's syncs overlap.
  await pLimit(32).map(objects, ([key, bytes]) => store.put(key, bytes));
  return store;
}

export async function keysIn(store: Store, pattern: RegExp) {
  const keys: string[] = [];
  for await (const { key } of listAll(store, "")) if (pattern.test(key)) keys.push(key);
  return keys;
}

export async function flipBit(store: Store, key: string) {
  const bytes = Uint8Array.from((await store.get(key))!.bytes);
  bytes[Math.floor(bytes.length * 0.6)] ^= 1;
  await store.put(key, bytes);
}

/** `before` is awaited ahead of each request, and may fail it. */
export function watched(store: Store, before: (operation: string, key: string) => unknown): Store {
  const operations = (["get", "head", "put", "putIf", "list", "delete"] as const).map((name) => [
    name,
    async (key: string, ...rest: unknown[]) => (
      await before(name, key),
      Reflect.apply(store[name], store, [key, ...rest])
    ),
  ]);
  return { url: store.url, close: async () => {}, ...Object.fromEntries(operations) };
}

const samples = new Map<string, Promise<Objects>>();

/** The sample in a store of the test's own, an empty place, and the two commands between them. */
export async function sampleAt(url: string) {
  if (!samples.has(url)) {
    const clock = new SteppedClock();
    const first = storeAt(url, clock);
    samples.set(
      url,
      writeSample(first, clock).then(() => objectsOf(first)),
    );
  }
  const clock = new SteppedClock();
  await clock.advance(60_000);
  return commandsOn(await filled(storeAt(url, clock), await samples.get(url)!), clock);
}

export function commandsOn(store: Store, clock: SteppedClock) {
  const place = storeAt("file:///mnt/backup");
  return {
    store,
    place,
    clock,
    backUp: (options: Partial<BackupOptions> = {}) =>
      backUp({ store, place, runtime: sampleRuntime(clock), ...options }),
    async restoreTo(target: string | Store, options: Partial<RestoreOptions> = {}) {
      const restored = typeof target === "string" ? storeAt(target, clock) : target;
      await restore({ store: restored, place, runtime: sampleRuntime(clock), ...options });
      return restored;
    },
    async on<T>(any: Store, use: (engine: Engine) => Promise<T>, options?: SampleNodeOptions) {
      const engine = await sampleNode(any, clock, options);
      return use(engine).finally(() => engine.close());
    },
  };
}

export async function expectSound(engine: Engine) {
  const { findings, objects, unreachableFiles } = await verifyStore(engine);
  expect({ findings, unreachableFiles }).toEqual({ findings: [], unreachableFiles: 0 });
  expect(objects).toBeGreaterThan(0);
}
