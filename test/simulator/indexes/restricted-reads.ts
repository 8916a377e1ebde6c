// To a restricted reader the hidden rows are as if deleted, and history obeys the present.
import assert from "node:assert/strict";
import { randomBelow } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import { pick } from "../draw.js";
import { NAME } from "./model.js";
import type { Operation, World } from "./operation.js";
import type { Answer, Question } from "./questions.js";
import { fetching, named, narrow, someMoment, unlessGone, WHOLE } from "./reads.js";
import { LABELS, type ModelRow, type Rows, someKeys } from "./rows.js";

interface Reader {
  on(engine: Engine): Engine;
  /** What it may see of each state since the one numbered `first`. */
  sights(first: number): Rows[];
  sees(row: ModelRow): boolean;
}

const only = (rows: Rows, isKept: (row: ModelRow) => boolean): Rows =>
  new Map([...rows].filter(([, row]) => isKept(row)));

function someReader({ random, model }: World): Reader {
  const labels = pick(random, [[], [LABELS[0]], [LABELS[1]]]);
  const least = random() < 0.4 ? randomBelow(random, 6) : undefined;
  const filters = least === undefined ? [] : [{ size: { $gte: least } }];
  const sees = ({ metadata: { security_label: label, size } }: ModelRow) =>
    (label === undefined || labels.includes(label)) && size >= (least ?? 0);
  return {
    on: (engine) => engine.viewedBy({ restriction: { labels, filters } }),
    sights: (first) => model.states.slice(first).flatMap((rows) => (rows ? only(rows, sees) : [])),
    sees,
  };
}

export async function readRestricted(engine: Engine, world: World, question: Question) {
  const [reader, first] = [someReader(world), world.model.states.length - 1];
  const answer = await question(reader.on(engine));
  await narrow(answer, reader.sights(first));
  keepCursor(world, reader, answer);
}

export const getRestricted: Operation = (engine, world) => {
  const keys = someKeys(world.random, 60);
  return readRestricted(
    engine,
    world,
    fetching(
      (viewed) => viewed.get(NAME, keys, WHOLE),
      () => keys,
    ),
  );
};

/** A past row is seen only if its key's present row is. */
export async function readPastRestricted(engine: Engine, world: World, question: Question) {
  const { model } = world;
  const [reader, moment] = [someReader(world), someMoment(world)];
  const [firstState, firstPast] = [model.states.length - 1, model.pasts.length - 1];
  const answer = await unlessGone(world, moment, () => question(reader.on(engine), moment.asOf));
  if (!answer) return;
  assert.equal(answer.snapshot!.rows, undefined, "a restricted reader was told how many rows there are");
  const past = only(named(world, moment, firstPast, answer.snapshot?.id).rows, reader.sees);
  const [rows] = await narrow(
    answer,
    reader.sights(firstState).map((now) => only(past, ({ key }) => now.has(key))),
  );
  if (rows.size < past.size) world.count("past row hidden by the present");
  keepCursor(world, reader, answer);
}

/** Labels change between pages, so the pages are of no one state. None may show a row that is hidden by then. */
function keepCursor(world: World, reader: Reader, { next }: Answer) {
  if (!next || world.random() < 0.5) return;
  world.nextPages.push(async (engine) => {
    const first = world.model.states.length - 1;
    const answer = await next(reader.on(engine)).catch((error: Error) => {
      if (!/cursor has expired/.test(error.message)) throw error;
    });
    if (!answer) return;
    const isVisible = reader.sights(first).some((now) => answer.keys!.every((key) => now.has(key)));
    assert(isVisible, `a restricted reader's page showed a hidden row: ${answer.keys!.join()}`);
    world.count("restricted page");
  });
}
