import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFile, rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { testFolder } from "../support/engines.js";
import { Load } from "./load.js";
import { expectNoDamage, nodesOn, onMinio } from "./nodes.js";
import { SUBJECTS } from "./subjects.js";

/** A file system of 64 MiB. It is mounted in a namespace of its own, which needs no root and ends with its process. */
async function smallDisk() {
  const folder = testFolder();
  const script = 'mount -t tmpfs -o size=64m tmpfs "$0" && cd "$0" && echo mounted && exec cat';
  const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, folder], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void holder.kill());
  const [first] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
  expect(String(first).trim()).toBe("mounted");
  const path = `/proc/${holder.pid}/cwd`;
  const ballast = join(path, "ballast");
  return {
    path,
    /** Takes all the room there is, but for `leftBytes`. */
    async fill(leftBytes = 0) {
      const { bavail, bsize } = await statfs(path);
      await appendFile(ballast, Buffer.alloc(Math.max(0, bavail * bsize - leftBytes))).catch((error) => {
        if (error.code !== "ENOSPC") throw error;
      });
    },
    free: () => rm(ballast),
  };
}

it("a store whose disk fills up refuses writes with the cause, answers reads, and goes on once there is room", async () => {
  const disk = await smallDisk();
  const place = { location: join(disk.path, "store") };
  const start = await nodesOn(place, disk.path);
  const nodes = [await start()];
  const load = await new Load(nodes, SUBJECTS).create();
  load.start();
  load.maintain(100);
  await load.untilProgress(10);

  // The room runs out under whichever write, flush or compaction comes to it.
  nodes[0].isHarmed = true;
  await disk.fill(100_000);
  await load.until(() => load.writers.every(({ counts }) => counts.refused >= 3));
  await load.stop();
  for (const message of load.excused) expect(message).toMatch(/the disk is full/);
  for (const { subject, expected } of load.writers) expect(await subject.readAll(nodes[0].serac)).toEqual(expected);

  await disk.free();
  nodes[0].isHarmed = false;
  load.start();
  load.maintain(100);
  await load.untilProgress(10);
  await load.stop();
  await load.checkWhole("after the disk was full");
  await nodes[0].kill();
  nodes[0] = await start();
  await load.checkWhole("after a restart");
  await expectNoDamage(place);
});

it("a full cache disk fails no request", async () => {
  const disk = await smallDisk();
  await disk.fill();
  const start = await nodesOn(await onMinio(), disk.path);
  const load = await new Load([await start()], SUBJECTS).create();
  load.start();
  load.maintain(100);
  await load.untilProgress(10);
  await load.stop();
  for (const subject of SUBJECTS) await subject.maintain(load.nodes[0].serac);
  await load.checkWhole("with no room for a cache");
});
