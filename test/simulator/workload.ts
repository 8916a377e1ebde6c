import type { Random } from "../../src/base/random.js";
import { erase } from "./erase.js";
import { NAME } from "./model.js";
import type { Operation } from "./operation.js";
import { counting, keywords, listing, nearest, type Question } from "./questions.js";
import { createTag, deleteTag, get, listEverything, nextPage, readPast, readPresent } from "./reads.js";
import { DEFINITIONS, pick } from "./rows.js";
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

const WEIGHTED: [name: string, weight: number, operation: Operation][] = [
  ["put", 20, put],
  ["delete", 6, remove],
  ["update", 4, update],
  ["deleteWhere", 2, deleteWhere],
  ["replace", 3, replace],
  ["get", 4, get],
  ["list", 4, listEverything],
  ["query", 10, asking(readPresent, nearest)],
  ["keywords", 4, asking(readPresent, keywords)],
  ["scan", 3, asking(readPresent, listing)],
  ["count", 4, asking(readPresent, counting)],
  ["page", 13, nextPage],
  ["asOf", 10, asking(readPast, anyQuestion)],
  ["tag", 2.5, createTag],
  ["untag", 1.5, deleteTag],
  ["flush", 4, (engine) => engine.flush(NAME)],
  ["optimize", 4, (engine) => engine.optimize(NAME)],
  ["erase", 1, erase],
  ["create", 3.6, createIndex],
  ["drop", 0.4, (engine) => engine.dropIndex(NAME)],
];

export function chooseOperation(random: Random) {
  let left = random() * WEIGHTED.reduce((sum, [, weight]) => sum + weight, 0);
  const [name, , run] = WEIGHTED.find(([, weight]) => (left -= weight) < 0)!;
  return { name, run };
}
