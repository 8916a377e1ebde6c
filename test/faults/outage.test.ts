import { rename } from "node:fs/promises";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { testFolder } from "../support/engines.js";
import { Load } from "./load.js";
import { expectNoDamage, nodesOn, onMinio, type Place } from "./nodes.js";
import { SUBJECTS } from "./subjects.js";

/** `interrupt` takes the store away, and brings it back once `meanwhile` has ended. */
async function outlast(place: Place, interrupt: (meanwhile: () => Promise<void>) => Promise<void>, cause: RegExp) {
  const start = await nodesOn(place);
  const nodes = await Promise.all([start("0"), start("1")]);
  const load = await new Load(nodes, SUBJECTS).create();
  load.start();
  load.maintain(100);
  await load.untilProgress(5);

  for (const node of nodes) node.isHarmed = true;
  await interrupt(async () => {
    await load.until(() => [...load.excused].some((message) => cause.test(message)));
    for (const subject of SUBJECTS)
      expect.soft(await subject.readAll(nodes[0].serac).catch(({ code }) => code)).toBe("unavailable");
    expect((await fetch(`${nodes[0].url}/healthz`)).status).toBe(200);
  });
  await load.untilProgress(5);
  await load.stop();
  await load.checkWhole("after the store came back");
  await expectNoDamage(place);
}

it("servers outlast an S3 store that is killed and started again, and meanwhile say that it is away", async () => {
  const place = await onMinio();
  await outlast(place, place.minio.interrupt, /the server did not answer/);
});

it("servers outlast a folder that goes away, as an unmounted disk does, and do not take it for an empty store", async () => {
  const location = join(testFolder(), "store");
  const interrupt = async (meanwhile: () => Promise<void>) => {
    await rename(location, `${location}-away`);
    await meanwhile();
    expect(existsSync(location), "a new store in the old one's place").toBe(false);
    await rename(`${location}-away`, location);
  };
  await outlast({ location }, interrupt, /is gone/);
});
