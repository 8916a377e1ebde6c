import type { Random } from "../../../src/base/random.js";
import { pick } from "../draw.js";
import type { Operations } from "../scenario.js";
import { erase } from "./erase.js";
import { NAME } from "./model.js";
import type { Operation, World } from "./operation.js";
import { counting, keywords, listing, nearest, type Question } from "./questions.js";
import { createTag, deleteTag, get, listEverything, nextPage, readPast, readPresent } from "./reads.js";
import { getRestricted, readPastRestricted, readRestricted } from "./restricted-reads.js";
import { DEFINITIONS } from "./rows.js";
import { deleteWhere, put, remove, replace, update } from "./writes.js";

type Asking = (random: Random, topK: number) => Question;

const anyQuestion: Asking = (random, topK) => pick(random, [nearest, keywords, listing, counting])(random, topK);

const asking =
  (read: typeof readPresent, ask: Asking): Operation =>
  (engine, world) =>
    read(engine, world, ask(world.random, pick(world.random, [1, 5, 20, 20, 200])));

export const createIndex: Operation = async (engine, { random, count }) => {
  const { definition } = await engine.indexes.create(NAME, pick(random, DEFINITIONS));
  count(definition.schema ? "declared schema" : "no schema");
};

/** It comes back soon, so that little of a run is spent without an index. */
const drop: Operation = async (engine, world) => {
  await engine.dropIndex(NAME);
  if (world.random() < 0.7) await createIndex(engine, world);
};

export const OPERATIONS: Operations<World> = {
  "put rows": [20, put, "essential"],
  "delete rows": [6, remove],
  update: [4, update],
  "delete where": [2, deleteWhere],
  "replace rows": [3, replace],
  "get rows": [4, get],
  "list rows": [4, listEverything, "essential"],
  "vector search": [7, asking(readPresent, nearest)],
  "keyword search": [3, asking(readPresent, keywords)],
  scan: [3, asking(readPresent, listing)],
  count: [3, asking(readPresent, counting)],
  page: [10, nextPage],
  "read as of": [7, asking(readPast, anyQuestion)],
  "restricted read": [4, asking(readRestricted, anyQuestion)],
  "restricted get": [1, getRestricted],
  "restricted read as of": [4, asking(readPastRestricted, anyQuestion)],
  tag: [2.5, createTag],
  untag: [1.5, deleteTag],
  flush: [4, (engine) => engine.flush(NAME)],
  optimize: [3, (engine) => engine.optimize(NAME)],
  erase: [1.5, erase],
  "create the index": [3, createIndex, "essential"],
  "drop the index": [0.8, drop],
};
