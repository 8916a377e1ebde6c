// Which of the model's states each kind of read must show, and when it may say that its state is gone.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../../src/base/errors.js";
import { randomBelow } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { Row } from "../../../src/vectors/row.js";
import { pick } from "../draw.js";
import { NAME } from "./model.js";
import type { Operation, World } from "./operation.js";
import type { Answer, Question } from "./questions.js";
import { KEY_COUNT, type Rows, someKeys } from "./rows.js";
import { byId, byTag, byTime, type Moment, wasGone } from "./snapshots.js";

const TAGS = ["alpha", "beta", "gamma"];
const MAX_OPEN_CURSORS = 6;

/** The states for which the answer is right. There must be one. */
export async function narrow(answer: Answer, states: readonly (Rows | undefined)[]) {
  const right: Rows[] = [];
  for (const rows of states) if (rows && (await answer.isRightFor(rows))) right.push(rows);
  if (right.length === 0) assert.fail(`an answer was never right: ${JSON.stringify(answer.shown).slice(0, 900)}`);
  return right;
}

/** Says later whether the index has been missing at some time since now. */
function watchForDrop({ model }: World) {
  const first = model.states.length - 1;
  return () => model.states.includes(undefined, first);
}

/** The answer must be right for some state that held while the read ran. */
export async function readPresent(engine: Engine, world: World, question: Question) {
  const { model, nowMs, cursorLifeMs } = world;
  const [first, startedAtMs, wasDropped] = [model.states.length - 1, nowMs(), watchForDrop(world)];
  const { eraseCommits } = model;
  const answer = await question(engine).catch((error: unknown) => {
    if (hasCode(error, "not_found")) assert(wasDropped(), "a read missed an index that exists");
    throw error;
  });
  keepCursor(world, answer, await narrow(answer, model.states.slice(first)), async (request) => {
    try {
      return await request();
    } catch (error) {
      if (hasCode(error, "not_found")) assert(wasDropped(), "a page missed an index that exists");
      if (!hasCode(error, "invalid") || !/cursor has expired/.test(error.message)) throw error;
      const ageMs = nowMs() - startedAtMs;
      const wasErased = model.eraseCommits > eraseCommits;
      assert(wasDropped() || wasErased || ageMs >= cursorLifeMs, `a cursor expired after only ${ageMs} ms`);
      world.count("expired cursor");
      return undefined;
    }
  });
}

/** The answer must be that of the moment's snapshot, and name it. */
export async function readPast(engine: Engine, world: World, question: Question, moment = someMoment(world)) {
  const { model } = world;
  const first = model.pasts.length - 1;
  const answer = await unlessGone(world, moment, () => question(engine, moment.asOf));
  if (!answer) return;
  const snapshot = named(world, moment, first, answer.snapshot?.id);
  assert.equal(answer.snapshot!.rows, snapshot.rows.size, "a snapshot's row count differs from the model's");
  world.count(TAGS.includes(String(moment.asOf)) ? "answer as of a tag" : "answer as of a time or an id");
  keepCursor(world, answer, await narrow(answer, [snapshot.rows]), (request) =>
    unlessGone(world, byId(snapshot.id), request),
  );
}

/** Makes a request about a moment. Undefined if it says that the snapshot is gone, which must then be so. */
export async function unlessGone<T>(world: World, moment: Moment, request: () => Promise<T>) {
  const { pasts } = world.model;
  const [first, wasDropped] = [pasts.length - 1, watchForDrop(world)];
  try {
    return await request();
  } catch (error) {
    if (hasCode(error, "corrupt") && !world.isOfGarbled(error))
      assert.fail(`as of ${moment.asOf}, an error that is not true: ${error}`);
    if (!hasCode(error, "not_found")) throw error;
    assert(wasDropped() || wasGone(moment, pasts.slice(first)), `${moment.asOf} is kept, and the reply was: ${error}`);
    world.count("expired snapshot");
    return undefined;
  }
}

/** The snapshot with this id, which the moment must have meant at some time since the past `first`. */
export function named({ model }: World, moment: Moment, first: number, id: string | undefined) {
  const meant = model.pasts.slice(first).flatMap((past) => moment.findIn(past) ?? []);
  return meant.find((each) => each.id === id) ?? assert.fail(`${moment.asOf} never meant snapshot ${id}`);
}

/** Leaves the next page for any node, at any later time. `unlessExpired` judges a refusal. */
function keepCursor(
  world: World,
  { next }: Answer,
  states: readonly Rows[],
  unlessExpired: (request: () => Promise<Answer>) => Promise<Answer | undefined>,
) {
  const { nextPages, random } = world;
  if (!next) return;
  if (nextPages.length >= MAX_OPEN_CURSORS) nextPages.splice(randomBelow(random, MAX_OPEN_CURSORS), 1);
  nextPages.push(async (engine) => {
    const answer = await unlessExpired(() => next(engine));
    if (!answer) return;
    world.count(answer.next ? "middle page" : "last page");
    keepCursor(world, answer, await narrow(answer, states), unlessExpired);
  });
}

/** Some cursors are used again, as by a client that lost the reply. */
export const nextPage: Operation = async (engine, world) => {
  const { nextPages, random } = world;
  const [page] = nextPages.splice(randomBelow(random, nextPages.length), 1);
  if (page && random() < 0.2) nextPages.push(page);
  await page?.(engine, world);
};

/** Favours the oldest snapshots that are kept, since cleanup is about to take them. */
export function someMoment({ model, random, nowMs }: World): Moment {
  const { all, kept } = model.pasts.at(-1)!;
  const snapshot = random() < 0.1 ? pick(random, all) : [...kept][Math.floor(random() ** 2 * kept.size)];
  const timeMs = snapshot ? snapshot.timestampMs + pick(random, [-1, 0, 300]) : nowMs();
  return pick(random, [
    byTag(pick(random, TAGS)),
    snapshot ? byId(snapshot.id) : byTag(TAGS[0]),
    byTime(random() < 0.2 ? nowMs() : timeMs, random() < 0.5),
  ]);
}

export const createTag: Operation = async (engine, world) => {
  const { model, random } = world;
  const [tag, first, firstState] = [pick(random, TAGS), model.pasts.length - 1, model.states.length - 1];
  const moment = random() < 0.5 ? someMoment(world) : undefined;
  const info = await engine.createTag(NAME, tag, moment?.asOf);
  const { rows } = named(world, byTag(tag), first, info.id);
  if (moment) return named(world, moment, first, info.id);
  const isRecent = model.states.slice(firstState).some((state) => isDeepStrictEqual(state, rows));
  assert(isRecent, `tag ${tag} lacks a write that was acknowledged before it`);
};

export const deleteTag: Operation = async (engine, { model, random }) => {
  const [request, first] = [{ tag: pick(random, TAGS) }, model.pasts.length - 1];
  model.untagging.add(request);
  await engine.deleteTag(NAME, request.tag);
  model.untagging.delete(request);
  assert(
    model.pasts.slice(first).some(({ tags }) => !tags.has(request.tag)),
    `tag ${request.tag} outlived its deletion`,
  );
};

/** A read of whole rows: those of `keysIn` that exist, in that order. */
export function fetching(read: (engine: Engine) => Promise<Row[]>, keysIn: (rows: Rows) => string[]): Question {
  return async (engine) => {
    const shown = (await read(engine)).map((row) => ({ ...row, vector: [...row.vector!] }));
    const expected = (rows: Rows) => keysIn(rows).flatMap((key) => rows.get(key) ?? []);
    return { shown, isRightFor: (rows) => isDeepStrictEqual(shown, expected(rows)) };
  };
}

export const WHOLE = { vector: true, metadata: true };

export const get: Operation = (engine, world) => {
  const keys = someKeys(world.random, 30);
  const read = () => engine.get(NAME, keys, WHOLE);
  return readPresent(
    engine,
    world,
    fetching(read, () => keys),
  );
};

export const listEverything: Operation = (engine, world) => {
  const read = async () => (await engine.list(NAME, { limit: KEY_COUNT, ...WHOLE })).rows;
  return readPresent(
    engine,
    world,
    fetching(read, (rows) => [...rows.keys()].sort()),
  );
};
