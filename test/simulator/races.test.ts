// Orders of events that are too rare for the quick set of seeds, each staged by hand.
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Engine } from "../../src/engine/engine.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { DOCS, failure, keysOf, nodeWithIndex, numberedRows, putAndFlush, testNode } from "../engine/test-node.js";
import { gate, WatchedStore } from "../engine/watched-store.js";

const { logGraceMs, retentionMs } = DEFAULT_SETTINGS;

async function twoNodes() {
  const [store, clock] = [new WatchedStore(), new SteppedClock()];
  const writer = await nodeWithIndex({}, { store, clock });
  await putAndFlush(writer, numberedRows(0, 20));
  return {
    writer,
    reader: await testNode({ store, clock }),
    async cleanUpAfter(ms: number) {
      await clock.advance(ms);
      await writer.optimize(DOCS, "tiers");
    },
    /** Holds up the next read of such a key. */
    holdUp(pattern: RegExp) {
      const [reached, passage] = [gate(), gate()];
      store.before = (_, key) => {
        if (!pattern.test(key)) return;
        store.before = () => {};
        reached.open();
        return passage.opened;
      };
      return { reached: reached.opened, resume: passage.open };
    },
    now: () => clock.now(),
  };
}

const page = (engine: Engine, cursor?: string) => engine.query({ ...DOCS, where: "true", topK: 1, cursor });

test("a cursor lasts although the flush before it changed no row", async () => {
  const { writer, reader, cleanUpAfter } = await twoNodes();
  await writer.delete(DOCS, ["no such row"]);
  await cleanUpAfter(0);
  await cleanUpAfter(logGraceMs);
  const { nextCursor } = await page(writer);
  await putAndFlush(writer, numberedRows(20, 21));
  expect(keysOf((await page(reader, nextCursor)).hits)).toEqual(["row-00001"]);
});

test("a page whose snapshot is cleaned up while it is read says that the cursor has expired", async () => {
  const { writer, reader, cleanUpAfter, holdUp } = await twoNodes();
  const { nextCursor } = await page(writer);
  await putAndFlush(writer, numberedRows(20, 21));
  const held = holdUp(/\.state$/);
  const reply = page(reader, nextCursor);
  await held.reached;
  await cleanUpAfter(retentionMs + 1);
  held.resume();
  await expect(reply).rejects.toMatchObject(failure("invalid", "the cursor has expired"));
});

test("a read says that its snapshot has expired, although its tag by now names another", async () => {
  const { writer, reader, cleanUpAfter, holdUp } = await twoNodes();
  await writer.createTag(DOCS, "release");
  await putAndFlush(writer, numberedRows(20, 21));
  await cleanUpAfter(retentionMs + 1);
  const held = holdUp(/\.state$/);
  const reply = reader.count({ ...DOCS, asOf: "release" });
  await held.reached;
  await writer.deleteTag(DOCS, "release");
  await writer.createTag(DOCS, "release");
  await cleanUpAfter(0);
  held.resume();
  await expect(reply).rejects.toMatchObject(failure("not_found", "has expired"));
});

test("a tag answers although the table's metadata file is cleaned up while it is read", async () => {
  const { writer, reader, cleanUpAfter, holdUp } = await twoNodes();
  await writer.createTag(DOCS, "release");
  const held = holdUp(/\.metadata\.json$/);
  const reply = reader.count({ ...DOCS, asOf: "release" });
  await held.reached;
  await putAndFlush(writer, numberedRows(20, 21));
  await cleanUpAfter(retentionMs + 1);
  held.resume();
  expect((await reply).count).toBe(20);
});

test("a read of the present does not fail with a read of an expiring snapshot that loads the same segment", async () => {
  const { writer, reader, cleanUpAfter, holdUp, now } = await twoNodes();
  await writer.delete(DOCS, ["row-00000"]);
  await cleanUpAfter(0);
  const asOf = now();
  await cleanUpAfter(1);
  await writer.delete(DOCS, ["row-00001"]);
  await writer.flush(DOCS);
  const held = holdUp(/-deletes\.parquet$/);
  const past = reader.count({ ...DOCS, asOf });
  await held.reached;
  await cleanUpAfter(retentionMs + 1);
  const present = reader.count(DOCS);
  await nextTurn();
  held.resume();
  const [pastOutcome, presentOutcome] = await Promise.allSettled([past, present]);
  expect(pastOutcome).toMatchObject({ reason: failure("not_found", "has expired") });
  expect(presentOutcome).toMatchObject({ value: { count: 18 } });
});
