import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { isRunning } from "../support/processes.js";
import { Load } from "./load.js";
import { inFolder, nodesOn } from "./nodes.js";
import { FILES, INDEX, objects, rows, SUBJECTS } from "./subjects.js";

const END_THREADS = fileURLToPath(new URL("end-threads.mjs", import.meta.url));

function childrenOf(pid: number) {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number);
}

it("SIGTERM under load lets the requests under way finish, and leaves no process behind", async () => {
  const start = await nodesOn(await inFolder());
  const nodes = [await start()];
  const load = await new Load(nodes, [...SUBJECTS, rows, objects]).create();
  load.start();
  load.maintain(100);
  await load.untilProgress(10);
  const [stopping] = nodes;
  await load.until(() => childrenOf(stopping.pid).length > 0);
  const children = childrenOf(stopping.pid);

  await stopping.serac.createBucket({ bucket: "late" });
  const upload = request(`${stopping.url}/v1/buckets/late/object?key=slow`, {
    method: "PUT",
    headers: { "content-length": 6, expect: "100-continue" },
  });
  await once(upload, "continue");
  upload.write("hal");
  stopping.isHarmed = true;
  const exitCode = stopping.kill("SIGTERM");
  await load.until(() => /Finishing the requests/.test(stopping.output()));
  await load.stop();
  upload.end("ves");
  const [response] = await once(upload, "response");
  expect(response.resume().statusCode).toBe(200);
  expect(await exitCode).toBe(0);
  expect(children.filter(isRunning)).toEqual([]);

  nodes[0] = await start();
  await load.checkWhole("after a stop");
  expect(await (await nodes[0].serac.getObject({ bucket: "late", key: "slow" })).text()).toBe("halves");
  expect(load.counts.unknownApplied, "writes that were applied and not answered").toBe(0);
});

it("extraction and model processes that are killed are replaced, and their objects are indexed all the same", async () => {
  const start = await nodesOn(await inFolder());
  const node = await start();
  const load = await new Load([node], [objects, objects]).create();
  load.start();
  const killed = new Set<number>();
  for (let round = 0; round < 2; round++) {
    const fresh = () => childrenOf(node.pid).filter((pid) => !killed.has(pid));
    await load.until(() => fresh().length >= 2);
    for (const pid of fresh()) {
      killed.add(pid);
      process.kill(pid, "SIGKILL");
    }
  }
  await load.stop();
  await load.checkWhole("after their workers died");
  expect(await node.serac.listFailed(FILES)).toEqual({ objects: [] });
});

it("a build thread that dies in a flush is replaced, and the flush is done again unasked", async () => {
  const start = await nodesOn(await inFolder());
  const node = await start("node", ["--import", END_THREADS]);
  const load = await new Load([node], [rows]).create();
  // So many rows are flushed as soon as the writes pause.
  for (let batch = 0; batch < 4; batch++) await load.writers[0].putNew(node.serac, 10_000);
  await load.until(async () => (await node.serac.status(INDEX)).unflushedChanges === 0);
  expect(node.output()).toMatch(/a build worker stopped during a flush job/);
  await load.checkWhole("after a build thread died");
});
