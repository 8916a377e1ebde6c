import { describe, expect, it } from "vitest";
import { acceptLoss } from "../../../src/admin/verify/accept-loss.js";
import { verifyStore } from "../../../src/admin/verify/verify-store.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { Store } from "../../../src/storage/store.js";
import { DOCS, failure, listEveryRow } from "../../engine/test-node.js";
import { digestsOf, expectSound, flipBit, keysIn } from "../backup/test-backup.js";
import { FILES, HOUR, LINKED, livedInStore, ORDERS, rowsOf, type World } from "./lived-in-store.js";

const HARMS = [
  ["damaged", flipBit],
  ["missing", (store: Store, key: string) => store.delete(key)],
] as const;

/** The keys of the log entries that `write` makes under a prefix. */
async function entriesOf({ store }: World, prefix: string, write: () => Promise<unknown>) {
  const pattern = new RegExp(`^${prefix}.*\\.log$`);
  const before = await keysIn(store, pattern);
  await write();
  return (await keysIn(store, pattern)).filter((key) => !before.includes(key));
}

const rowKeys = async (engine: Engine) => (await listEveryRow(engine)).map(({ key }) => key).sort();
const objectKeys = async ({ objects }: Engine) => (await objects.list({ bucket: FILES })).items.map(({ key }) => key);
const putObject = ({ objects }: Engine, key: string) => objects.put({ bucket: FILES, key, body: Buffer.from(key) });

it.each(HARMS)("undoes only the %s entry of an index, which then takes writes and flushes", async (_, harm) => {
  const world = await livedInStore();
  const writer = await world.open();
  const before = await rowKeys(writer);
  const [lost] = await entriesOf(world, "vectors/", () =>
    Promise.all([writer.put(DOCS, rowsOf(90, 91)), writer.delete(DOCS, ["row-7"])]),
  );
  await writer.put(DOCS, rowsOf(91, 92));
  await writer.close();
  await harm(world.store, lost);

  expect(await acceptLoss(await world.open(), lost)).toMatchObject({ object: lost, of: "index shop/docs", entries: 1 });
  const engine = await world.open();
  await engine.put(DOCS, rowsOf(92, 93));
  await engine.flush(DOCS);
  expect(await rowKeys(await world.open())).toEqual([...before, "row-91", "row-92"].sort());
  await expectSound(engine);
});

it("has a link fill its index again", async () => {
  const world = await livedInStore();
  const writer = await world.open();
  await writer.lakehouse.tables.append({ ...ORDERS, rows: [{ id: 77, note: "new" }] });
  await writer.lakehouse.tables.deleteRows({ ...ORDERS, where: "id = 12" });
  const [lost] = await entriesOf(world, "vectors/", () => writer.lakehouse.links.sync(LINKED));
  const rowsOn = async (engine: Engine) => (await engine.list(LINKED, { limit: 100, vector: true })).rows;
  const rows = await rowsOn(writer);
  await writer.close();
  await flipBit(world.store, lost);

  await acceptLoss(await world.open(), lost);
  const engine = await world.open();
  expect(await rowsOn(engine)).not.toEqual(rows);
  await engine.lakehouse.links.sync(LINKED);
  expect(await rowsOn(engine)).toEqual(rows);
});

describe("a bucket", () => {
  async function damagedBucket(harm: (store: Store, key: string) => Promise<unknown> = flipBit) {
    const world = await livedInStore();
    const warm = await world.open();
    await putObject(warm, "kept");
    const before = await objectKeys(warm);
    const [lost, later] = await entriesOf(world, "objects/", async () => {
      for (const key of ["lost", "later"]) await putObject(warm, key);
    });
    await harm(world.store, lost);
    return { world, warm, before, lost, later };
  }

  it.each(HARMS)("goes back to before its %s entry, also on a node that had read on", async (_, harm) => {
    const { world, warm, before, lost } = await damagedBucket(harm);
    expect(await acceptLoss(await world.open(), lost)).toMatchObject({ of: "bucket files", entries: 2 });
    await putObject(warm, "new");
    for (const hours of [0, 30, 30]) {
      await world.clock.advance(hours * HOUR);
      await warm.objects.upkeep(FILES);
      for (const engine of [warm, await world.open()])
        expect(await objectKeys(engine)).toEqual([...before, "new"].sort());
    }
    await expectSound(await world.open());
  });

  it("loses nothing if a node that has the entry flushes meanwhile", async () => {
    const { world, warm, before, lost } = await damagedBucket();
    const { store } = world;
    const put = store.put.bind(store);
    store.put = async (...request) => {
      store.put = put;
      await (await warm.objects.ledgerOf(FILES)).flush(1);
      return put(...request);
    };
    expect(await acceptLoss(await world.open(), lost)).toMatchObject({ entries: 0 });
    expect(await objectKeys(await world.open())).toEqual([...before, "later", "lost"].sort());
  });

  it("stays refused after a crash half way, and the same command goes on", async () => {
    const { world, before, lost } = await damagedBucket();
    const { store } = world;
    const put = store.put.bind(store);
    store.put = () => Promise.reject(new Error("killed"));
    await expect(acceptLoss(await world.open(), lost)).rejects.toThrow("killed");
    store.put = put;
    await expect(objectKeys(await world.open())).rejects.toMatchObject(failure("corrupt", lost));
    await acceptLoss(await world.open(), lost);
    expect(await objectKeys(await world.open())).toEqual(before);
  });

  it("is cut only at its first damaged entry", async () => {
    const { world, lost, later } = await damagedBucket();
    await flipBit(world.store, later);
    const before = await digestsOf(world.store);
    await expect(acceptLoss(await world.open(), later)).rejects.toMatchObject(failure("conflict", lost));
    expect(await digestsOf(world.store)).toEqual(before);
  });
});

it("takes the catalog back to before a commit", async () => {
  const world = await livedInStore();
  const append = async (id: number) => (await world.open()).lakehouse.tables.append({ ...ORDERS, rows: [{ id }] });
  const [lost] = await entriesOf(world, "tables/ledger/", () => append(101));
  await flipBit(world.store, lost);
  expect(await acceptLoss(await world.open(), lost)).toMatchObject({ of: "the catalog" });
  await append(102);
  const engine = await world.open();
  const { rows } = await engine.lakehouse.tables.scan({ ...ORDERS, where: "id > 100" });
  expect([rows.map(({ id }) => id), (await verifyStore(engine)).findings]).toEqual([[102], []]);
});

it("refuses all but a damaged, unflushed entry of a known format, and changes nothing", async () => {
  const world = await livedInStore();
  const { store } = world;
  const engine = await world.open();
  const { uuid, metadataKey } = (await engine.indexes.open(DOCS)).root;
  const refusals: [string, object][] = [
    [metadataKey, failure("invalid", "no log entry")],
    ["objects/data/none/ledger/log/0000000000000001.log", failure("invalid", "no log entry")],
  ];
  for (const prefix of [`vectors/data/${uuid}/log/`, `objects/data/${FILES}/ledger/log/`]) {
    const keys = await keysIn(store, new RegExp(`^${prefix}`));
    const [flushed, sound, later] = [keys[0], keys.at(-2)!, keys.at(-1)!];
    await flipBit(store, flushed);
    await store.put(later, Uint8Array.from((await store.get(later))!.bytes).fill(9, 4, 5));
    refusals.push(
      [flushed, failure("invalid", "is flushed")],
      [sound, failure("invalid", "is not damaged")],
      [later, failure("unsupported", "version 9")],
      [`${prefix}0000000000009999.log`, failure("invalid", "no log entry")],
    );
  }
  const before = await digestsOf(store);
  for (const [key, refusal] of refusals) await expect(acceptLoss(engine, key), key).rejects.toMatchObject(refusal);
  expect(await digestsOf(store)).toEqual(before);
});
