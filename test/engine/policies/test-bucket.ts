import { expect } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { PolicyInput } from "../../../src/engine/policies/operations.js";
import type { PutRequest } from "../../../src/objects/requests.js";
import { lineChunks, StandInEmbedder, standInModels, standInVector } from "../../support/stand-ins.js";
import { SteppedClock } from "../stepped-clock.js";
import { DOCS, listEveryRow, type NodeOptions, testNode } from "../test-node.js";
import { WatchedStore } from "../watched-store.js";

export const bucket = "files";
export const POLICY = { bucket, vectorBucket: DOCS.bucket, index: DOCS.index, model: "small" };
export const SECOND = 1000;
export const HOUR = 3_600_000;

/** A node with background work on a stepped clock, two stand-in models, and a bucket that has no policy yet. */
export async function testBucket(options: NodeOptions = {}) {
  const [store, clock] = [new WatchedStore(), new SteppedClock()];
  const errors: unknown[] = [];
  const startNode = async (more: NodeOptions = {}) => {
    const [small, large] = [new StandInEmbedder("small", 4), new StandInEmbedder("large", 8)];
    const onError = (_: string, error: unknown) => void errors.push(error);
    const models = standInModels(small, large, new StandInEmbedder("all-MiniLM-L6-v2", 6));
    const engine = await testNode({ store, clock, models, background: true, onError, ...options, ...more });
    return { engine, small, large, ...shortcutsOn(engine, clock) };
  };
  const node = await startNode();
  await node.engine.objects.buckets.create(bucket);
  return { ...node, store, clock, errors, startNode };
}

export const outage = () => Promise.reject(new SeracError("unavailable", "the model is down"));

export async function withPolicy() {
  const node = await testBucket();
  await node.setPolicy().then(() => node.settle());
  return node;
}

function shortcutsOn(engine: Engine, clock: SteppedClock) {
  const { objects, policies } = engine;
  return {
    objects,
    policies,
    put: (key: string, text: string, more: Partial<PutRequest> = {}) =>
      objects.put({ bucket, key, body: Buffer.from(text), ...more }),
    setPolicy: (more: Partial<PolicyInput> = {}) => policies.setEmbeddingPolicy({ ...POLICY, ...more }),
    status: (key?: string) => policies.bucketStatus({ bucket, key }),
    /** Lets the work that is due run out. */
    settle: async (ms = 5 * SECOND) => {
      for (let i = 0; i < 10; i++) await clock.advance(ms / 10);
    },
    /** The texts of the chunks, by the key of their object. */
    async texts(name = DOCS) {
      const { hits } = await engine.query({ ...name, where: "true", topK: 10_000 });
      const bySource: Record<string, string[]> = {};
      for (const { metadata, text } of hits) (bySource[String(metadata.source)] ??= [])[Number(metadata.chunk)] = text!;
      return bySource;
    },
    /** The index holds the chunks of these objects and no other row, each with the model's vector of its text. */
    async expectIndexOf(texts: Record<string, string>, { model = "small", dimension = 4, chunkSize = 254 } = {}) {
      const rows = await listEveryRow(engine, { vector: true, metadata: true });
      const expected = Object.entries(texts).flatMap(([key, whole]) =>
        lineChunks(whole, chunkSize).map(({ text }, i) => [
          `${bucket}/${key}#${i}`,
          [text, model, standInVector(model, dimension, text)],
        ]),
      );
      const found = rows.map(({ key, metadata, vector }) => [key, [metadata!.text, metadata!.model, vector]]);
      expect(Object.fromEntries(found)).toEqual(Object.fromEntries(expected));
    },
  };
}
