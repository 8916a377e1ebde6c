import assert from "node:assert/strict";
import { hasCode } from "../../../src/base/errors.js";
import { randomBelow } from "../../../src/base/random.js";
import type { EditResult } from "../../../src/query/edit-rows.js";
import { pick } from "../draw.js";
import { type Effect, markerOf, NAME, type IndexModel, type Write } from "./model.js";
import type { Operation, World } from "./operation.js";
import {
  LABELS,
  type ModelRow,
  type Rows,
  select,
  someColour,
  someCondition,
  someDay,
  someKeys,
  someRow,
} from "./rows.js";

async function send<T>(model: IndexModel, plan: Pick<Write, "isEdit" | "effectOn">, request: () => Promise<T>) {
  const write: Write = { ...plan, id: model.writes.length, effects: [], applied: false, settled: false };
  model.writes.push(write);
  try {
    const reply = await request();
    write.settled = true;
    return { write, reply };
  } catch (error) {
    write.settled = !hasCode(error, "unknown_outcome");
    assert(!(write.settled && write.applied), `write ${write.id} was applied, and its caller heard: ${error}`);
    throw error;
  }
}

async function plainWrite(model: IndexModel, effect: Effect, request: () => Promise<void>) {
  const { write } = await send(model, { isEdit: false, effectOn: () => effect }, request);
  assert(write.applied, `write ${write.id} was acknowledged and is not in the log`);
}

/** `counted` is the part of the effect whose size the reply gives. */
async function edit(
  { model, count }: World,
  counted: keyof Effect,
  effectOn: Write["effectOn"],
  request: () => Promise<EditResult>,
) {
  const first = model.states.length - 1;
  const wasEver = (holds: (rows: Rows) => boolean) => model.states.slice(first).some((rows) => rows && holds(rows));
  let sent;
  try {
    sent = await send(model, { isEdit: true, effectOn }, request);
  } catch (error) {
    const field = hasCode(error, "invalid") && /^no row has a field "(\w+)"/.exec(error.message)?.[1];
    if (field && wasEver((rows) => ![...rows.values()].some(({ metadata }) => field in metadata))) return;
    throw error;
  }
  const { write, reply } = sent;
  if (write.effects.some((effect) => effect[counted].length === reply.rows)) return count("edit that changed rows");
  assert(!write.applied, `edit ${write.id} miscounted its rows as ${reply.rows}`);
  assert(
    reply.rows === 0 && wasEver((rows) => Object.values(effectOn(rows)).flat().length === 0),
    `edit ${write.id} was acknowledged and is not in the log`,
  );
}

export const put: Operation = (engine, { model, random }) => {
  const puts = someKeys(random, 16).map((key) => someRow(random, key, model.writes.length));
  return plainWrite(model, { puts, deletes: [] }, () => engine.put(NAME, puts));
};

/** Some name no row at all, so that some flushes change nothing. */
export const remove: Operation = (engine, { model, random }) => {
  const deletes = [...(random() < 0.2 ? [] : someKeys(random, 10)), markerOf(model.writes.length)];
  return plainWrite(model, { puts: [], deletes }, () => engine.delete(NAME, deletes));
};

/** A condition, on some keys or on all. */
function someTarget({ random }: World, shareWithKeys: number) {
  const condition = someCondition(random);
  const keys = random() < shareWithKeys ? someKeys(random, 40) : undefined;
  const rowsIn = (rows: Rows) => select(rows, condition).filter(({ key }) => keys?.includes(key) ?? true);
  return { target: { ...condition.selector, keys }, rowsIn };
}

export const update: Operation = (engine, world) => {
  const { model, random } = world;
  const { target, rowsIn } = someTarget(world, 0.7);
  const unset = random() < 0.2 ? ["colour"] : [];
  const set = {
    write: model.writes.length,
    ...(random() < 0.5 ? { day: someDay(random) } : { size: randomBelow(random, 10) }),
    ...(unset.length === 0 && random() < 0.5 && { colour: someColour(random) }),
    ...(random() < 0.4 && { security_label: pick(random, LABELS) }),
  };
  const change = (row: ModelRow) => {
    const metadata = { ...row.metadata, ...set };
    if (unset.length > 0) delete metadata.colour;
    return { ...row, metadata };
  };
  const effectOn = (rows: Rows) => ({ puts: rowsIn(rows).map(change), deletes: [] });
  return edit(world, "puts", effectOn, () => engine.update(NAME, target, { set, unset }));
};

export const deleteWhere: Operation = (engine, world) => {
  const { target, rowsIn } = someTarget(world, 0.9);
  const effectOn = (rows: Rows) => ({ puts: [], deletes: rowsIn(rows).map(({ key }) => key) });
  return edit(world, "deletes", effectOn, () => engine.deleteWhere(NAME, target));
};

/** The rows of one day stand for the chunks of one document. */
export const replace: Operation = (engine, world) => {
  const { model, random } = world;
  const day = someDay(random);
  const puts = random() < 0.1 ? [] : someKeys(random, 8).map((key) => someRow(random, key, model.writes.length));
  for (const { metadata } of puts) metadata.day = day;
  const isLeft = ({ key, metadata }: ModelRow) => metadata.day === day && !puts.some((row) => row.key === key);
  const effectOn = (rows: Rows) => ({ puts, deletes: [...rows.values()].filter(isLeft).map(({ key }) => key) });
  return edit(world, "deletes", effectOn, () => engine.replace(NAME, { where: "day = :day", params: { day } }, puts));
};
