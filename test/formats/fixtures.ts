// A fixture is two files in test/fixtures: <name>.zip, with a store and a backup, and <name>.json, with what they hold.
// An archive keeps formatters and Git's line endings away from the bytes.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { unzipSync, zipSync } from "fflate";
import pLimit from "p-limit";
import { backUp } from "../../src/admin/backup/back-up.js";
import { listAll, type Store } from "../../src/storage/store.js";
import {
  ORDERS,
  readSample,
  SAMPLE_CONTENTS,
  sampleNode,
  sampleRuntime,
  storeAt,
  writeSample,
} from "../admin/backup/sample-store.js";
import { SteppedClock } from "../engine/stepped-clock.js";

export const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));

export interface Fixture {
  /** Time goes on from here when it is opened, whatever the date is. */
  readonly writtenAtMs: number;
  readonly contents: typeof SAMPLE_CONTENTS;
  /** A part of the store's table that is staged and not appended. It has the order 8. */
  readonly part: string;
  /** `store/<key>` for a store in a folder, and `backup/<key>` for the backup of a like one on S3. */
  readonly files: Record<string, Uint8Array>;
}

export const fixtureNames = () => readdirSync(FIXTURES).flatMap((name) => /^(.*)\.zip$/.exec(name)?.[1] ?? []);

export function readFixture(name: string, folder = FIXTURES): Fixture {
  const facts = JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
  return { ...facts, files: unzipSync(readFileSync(join(folder, `${name}.zip`))) };
}

export async function unpack({ files }: Fixture, part: "store" | "backup", into: Store) {
  const own = Object.entries(files).filter(([path]) => path.startsWith(`${part}/`));
  await pLimit(32).map(own, ([path, bytes]) => into.put(path.slice(part.length + 1), bytes));
  return into;
}

export async function clockOf({ writtenAtMs }: Fixture) {
  const clock = new SteppedClock();
  await clock.advance(writtenAtMs + 1000 - clock.now());
  return clock;
}

/** As this release writes it. The stores are in memory, so that no path of this machine gets into them. */
export async function makeFixture(): Promise<Fixture> {
  const clock = new SteppedClock();
  const [store, onS3, backup] = ["file:///fixture", "s3://fixture/store", "file:///backup"].map((url) =>
    storeAt(url, clock),
  );
  await writeSample(store, clock);
  const stager = await sampleNode(store, clock);
  const { part } = await stager.lakehouse.tables
    .stagePart({ ...ORDERS, rows: [{ id: 8 }] })
    .finally(() => stager.close());
  await writeSample(onS3, clock);
  await backUp({ store: onS3, place: backup, runtime: sampleRuntime(clock) });
  const files: Fixture["files"] = {};
  for (const [folder, each] of Object.entries({ store, backup }))
    for await (const { key } of listAll(each, "")) files[`${folder}/${key}`] = (await each.get(key))!.bytes;

  const engine = await sampleNode(store, clock);
  const found = await readSample(engine).finally(() => engine.close());
  if (!isDeepStrictEqual(found, SAMPLE_CONTENTS)) throw new Error(`the sample reads as ${JSON.stringify(found)}`);
  return { writtenAtMs: clock.now(), contents: SAMPLE_CONTENTS, part, files };
}

export function saveFixture(name: string, { files, ...facts }: Fixture, folder = FIXTURES) {
  if (!/^\w[\w.-]*$/.test(name)) throw new Error(`"${name}" is no name for a fixture; give one such as 0.2.0`);
  const [archive, description] = ["zip", "json"].map((suffix) => join(folder, `${name}.${suffix}`));
  if (existsSync(archive) || existsSync(description))
    throw new Error(`there is a fixture named ${name}, and every later release must open it; give another name`);
  writeFileSync(archive, zipSync(files, { level: 9, mtime: facts.writtenAtMs }), { flag: "wx" });
  writeFileSync(description, `${JSON.stringify(facts, undefined, 2)}\n`, { flag: "wx" });
  return archive;
}
