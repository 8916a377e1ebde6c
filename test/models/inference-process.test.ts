import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { systemRandom } from "../../src/base/random.js";
import { DEFAULT_MODEL, Models } from "../../src/models/models.js";
import { isRunning } from "../support/processes.js";
import { tinyRerankScore, writeTinyModel } from "../support/tiny-model.js";
import { ManualClock } from "./manual-clock.js";
import { scratchFolder } from "./scratch-folder.js";
import { largestGap } from "./similarity.js";

interface Start {
  readonly pid: number;
  readonly execArgv: string[];
  readonly telemetryOff: string | undefined;
}

const PATIENCE = { timeout: 60_000 };

/**
 * Has every inference process record its start, then run `fault` before its own code.
 * There, `start` counts processes from 1, and `onTexts(action)` runs as the process is handed texts.
 */
async function setUp(fault = "") {
  const folder = await writeTinyModel(await scratchFolder());
  const [preload, log] = [join(folder, "preload.cjs"), join(folder, "starts.jsonl")];
  await writeFile(
    preload,
    `if (process.send) {
      const fs = require("node:fs"), log = ${JSON.stringify(log)}, { pid, execArgv, env } = process;
      fs.appendFileSync(log, JSON.stringify({ pid, execArgv, telemetryOff: env.ORT_DISABLE_TELEMETRY }) + "\\n");
      const start = fs.readFileSync(log, "utf8").split("\\n").length - 1;
      const onTexts = (action) => {
        const emit = process.emit;
        process.emit = (event, ...rest) => {
          if (event === "message" && rest[0].texts) action(rest[0].texts);
          return emit.call(process, event, ...rest);
        };
      };
      ${fault}
    }`,
  );
  vi.stubEnv("NODE_OPTIONS", `--require ${JSON.stringify(preload)}`);
  const [clock, onNotice] = [new ManualClock(), vi.fn()];
  const runtime = { clock, random: systemRandom };
  const models = new Models({ cacheFolder: folder, modelFolder: folder, threads: 1, runtime, onNotice });
  onTestFinished(() => models.close());
  const starts = (): Start[] => {
    const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  };
  return { folder, models, embedder: models.embedder(DEFAULT_MODEL), clock, onNotice, starts };
}

function nativeRuntimeIsInstalled(): boolean {
  try {
    const entry = createRequire(import.meta.url).resolve("onnxruntime-node");
    return existsSync(join(entry, "../../bin/napi-v6", process.platform, process.arch));
  } catch {
    return false;
  }
}

afterEach(() => vi.unstubAllEnvs());

describe("the inference process", () => {
  it("starts at the first text with telemetry off, serves later calls, and ends on close", async () => {
    const { models, embedder, starts } = await setUp();
    await embedder.embed([], "query");
    expect(starts()).toEqual([]);
    await embedder.embed(["cat"], "query");
    await embedder.embed(["dog"], "passage");
    expect(starts()).toMatchObject([{ telemetryOff: "1" }]);
    await models.close();
    expect(isRunning(starts()[0]!.pid)).toBe(false);
  });

  it("is replaced when killed in the middle of a job, and no text is lost", async () => {
    const { embedder, starts } = await setUp(
      `let turns = 0; onTexts(() => start === 1 && ++turns === 3 && process.kill(pid, "SIGKILL"));`,
    );
    const texts = Array.from({ length: 40 }, (_, i) => `${i} ${"cat ".repeat(200)}`);
    const interrupted = await embedder.embed(texts, "passage");
    expect(starts()).toHaveLength(2);
    expect(interrupted).toEqual(await embedder.embed(texts, "passage"));
  });

  it("is replaced when killed while idle", async () => {
    const { embedder, starts } = await setUp();
    const before = await embedder.embed(["cat"], "query");
    process.kill(starts()[0]!.pid, "SIGKILL");
    expect(await embedder.embed(["cat"], "query")).toEqual(before);
    expect(starts()).toHaveLength(2);
  });

  it("is replaced when it stops answering", async () => {
    const { embedder, clock, starts } = await setUp();
    const before = await embedder.embed(["cat"], "query");
    process.kill(starts()[0]!.pid, "SIGSTOP");
    const after = embedder.embed(["cat"], "query");
    setImmediate(() => clock.expireTimeouts());
    expect(await after).toEqual(before);
    expect(starts()).toHaveLength(2);
  });

  it("fails only the call whose text kills it three times, and says how it died", async () => {
    const { embedder, starts } = await setUp(
      `onTexts((texts) => { if (texts.includes("poison")) { fs.writeSync(2, "bad_alloc"); process.exit(9); } });`,
    );
    const [poisoned, other] = [embedder.embed(["poison"], "passage"), embedder.embed(["cat"], "passage")];
    await expect(poisoned).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("died 3 times while embedding; the last one exited with code 9 (bad_alloc)"),
    });
    expect((await other).vectors).toHaveLength(1);
    expect(starts()).toHaveLength(4);
  });

  it("is a second one for the reranker, whose deaths leave the embedder's alone", async () => {
    const { models, embedder, starts } = await setUp(
      `onTexts((texts) => texts.includes("poison") && process.exit(9));`,
    );
    await embedder.embed(["cat"], "query");
    const reranker = models.reranker();
    expect(starts()).toHaveLength(1);
    await expect(reranker.rerank("cat", ["poison"])).rejects.toThrow("died 3 times while reranking");
    expect((await reranker.rerank("cat", ["relevant"])).scores).toEqual([tinyRerankScore(1)]);
    expect(starts().map(({ pid }) => isRunning(pid))).toEqual([true, false, false, false, true]);
    await models.close();
    expect(starts().filter(({ pid }) => isRunning(pid))).toEqual([]);
  });

  it("is given up on when it cannot start", async () => {
    const { embedder, starts } = await setUp("process.exit(7);");
    await expect(embedder.embed(["cat"], "query")).rejects.toThrow("died 3 times while loading");
    expect(starts()).toHaveLength(3);
  });
});

describe.runIf(nativeRuntimeIsInstalled())("a native runtime that does not load", () => {
  it.each([
    ["throws", `throw new Error("wrong libc")`, "(wrong libc)"],
    ["crashes", `process.kill(pid, "SIGILL")`, "(it crashed with SIGILL)"],
  ])("gives way to WASM, with one notice, when it %s", async (_, failure, reason) => {
    const native = await setUp();
    const expected = (await native.embedder.embed(["disk full"], "query")).vectors[0]!;
    expect(native.onNotice).not.toHaveBeenCalled();

    const { embedder, onNotice, starts } = await setUp(`process.dlopen = () => { ${failure} };`);
    await embedder.embed(["cat"], "query");
    process.kill(starts().at(-1)!.pid, "SIGKILL");
    expect(largestGap((await embedder.embed(["disk full"], "query")).vectors[0]!, expected)).toBeLessThan(1e-6);
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringContaining(reason));
  });

  it("gives way to WASM for the reranker too", async () => {
    const { models, onNotice } = await setUp(`process.dlopen = () => { throw new Error("wrong libc") };`);
    expect((await models.reranker().rerank("cat", ["relevant"])).scores).toEqual([tinyRerankScore(1)]);
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(
      expect.stringContaining("ms-marco-MiniLM-L6-v2 runs on WebAssembly"),
    );
  });
});

describe("a program that embeds", () => {
  /** Runs `script` after one text is embedded, in a process group of its own as a shell would. */
  function runProgram(folder: string, script: string): ChildProcess {
    const source = `
      import { Models, DEFAULT_MODEL } from ${JSON.stringify(new URL("../../dist/models/models.js", import.meta.url))};
      const embedder = new Models({ cacheFolder: "unused", modelFolder: process.argv[1] }).embedder(DEFAULT_MODEL);
      await embedder.embed(["cat"], "query");
      ${script}`;
    const program = spawn(process.execPath, ["--input-type=module", "--eval", source, folder], {
      detached: true,
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void program.kill("SIGKILL"));
    return program;
  }

  it("exits without closing its models, and passes none of its flags on", async () => {
    const { folder, starts } = await setUp();
    expect(await once(runProgram(folder, ""), "exit")).toEqual([0, null]);
    expect(starts()).toMatchObject([{ execArgv: [] }]);
    await expect.poll(() => isRunning(starts()[0]!.pid), PATIENCE).toBe(false);
  });

  it("takes the inference process with it when it is killed", async () => {
    // The timer stands for a runtime's threads, which would keep an orphan alive.
    const { folder, starts } = await setUp("setInterval(() => {}, 1000);");
    const program = runProgram(folder, `process.stdin.resume(); console.log("ready");`);
    await once(program.stdout!, "data");
    expect(isRunning(starts()[0]!.pid)).toBe(true);
    program.kill("SIGKILL");
    await expect.poll(() => isRunning(starts()[0]!.pid), PATIENCE).toBe(false);
  });

  it("can still embed, on the same process, after Ctrl-C", async () => {
    const { folder, starts } = await setUp();
    const program = runProgram(
      folder,
      `process.on("SIGINT", () => embedder.embed(["dog"], "query").then(() => process.exit(0)));
      process.stdin.resume();
      console.log("ready");`,
    );
    await once(program.stdout!, "data");
    process.kill(-program.pid!, "SIGINT");
    expect(await once(program, "exit")).toEqual([0, null]);
    expect(starts()).toHaveLength(1);
  });
});
