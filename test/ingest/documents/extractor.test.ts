import { type ChildProcess, fork, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { KIB, MIB } from "../../../src/base/bytes.js";
import type { ExtractRequest } from "../../../src/ingest/documents/document.js";
import { Extractor, type ExtractorOptions } from "../../../src/ingest/documents/extractor.js";
import { ManualClock } from "../../models/manual-clock.js";
import { scratchFolder } from "../../models/scratch-folder.js";
import { isRunning } from "../../support/processes.js";
import { writeTinyModel } from "../../support/tiny-model.js";

vi.mock("node:child_process", async (original) => {
  const real = await original<typeof import("node:child_process")>();
  return { ...real, fork: vi.fn(real.fork) };
});
const real = await vi.importActual<typeof import("node:child_process")>("node:child_process");

const PATIENCE = { timeout: 60_000 };
const EXTRACTED = { state: "extracted" };

/** Makes a process misbehave while it counts the tokens of a document that asks for it. */
const FAULTS = `
  const byteLength = Buffer.byteLength, kept = [];
  const spin = () => { require("node:fs").writeSync(2, "spinning"); for (;;); };
  Buffer.byteLength = (text, ...rest) => {
    if (text === "spin") spin();
    if (text === "grow") kept.push(Buffer.alloc(200 * ${MIB}, 1));
    if (text === "fill buffers") { while (kept.length < 60) kept.push(Buffer.alloc(10 * ${MIB}, 1)); spin(); }
    if (text === "fill the heap") for (;;) kept.push(new Array(100_000).fill(0.5));
    return byteLength(text, ...rest);
  };`;

async function writeFaults(): Promise<string> {
  const path = join(await scratchFolder(), "faults.cjs");
  await writeFile(path, FAULTS);
  return path;
}

async function setUp(options: ExtractorOptions = {}) {
  const faults = await writeFaults();
  const children: ChildProcess[] = [];
  const spinning = new Set<ChildProcess>();
  // The extractor calls the overload that has options and no arguments.
  vi.mocked(fork as (path: string, options: { execArgv: string[] }) => ChildProcess).mockImplementation((path, how) => {
    const child = real.fork(path, { ...how, execArgv: [...how.execArgv, "--require", faults] });
    child.stderr!.on("data", (text) => String(text).includes("spinning") && spinning.add(child));
    children.push(child);
    return child;
  });
  const clock = new ManualClock();
  const extractor = new Extractor({ clock, ...options });
  onTestFinished(() => extractor.close());
  const alive = (): boolean[] => children.map(({ exitCode, signalCode }) => exitCode === null && signalCode === null);
  const untilSpinning = (count = 1) => expect.poll(() => spinning.size, PATIENCE).toBe(count);
  return { extractor, clock, children, alive, untilSpinning };
}

function request(body: string | Buffer, more: Partial<ExtractRequest> = {}): ExtractRequest {
  const bytes = Buffer.from(body);
  async function* read(): AsyncGenerator<Uint8Array> {
    yield bytes.subarray(0, 3);
    yield bytes.subarray(3);
  }
  const chunking = { chunkSize: 200, chunkOverlap: 0 };
  return { name: "a.txt", size: bytes.length, read, tokenizer: { kind: "bytes" }, ...chunking, ...more };
}

afterEach(() => {
  vi.unstubAllEnvs();
  vi.mocked(fork).mockReset();
});

describe("an extractor", () => {
  it("gives the chunks and the hash of small and large documents, on one process without credentials", async () => {
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "dummy-secret");
    const { extractor, children } = await setUp();
    expect(await extractor.extract(request("# Tea\n\nSteep it.", { name: "tea.md" }))).toMatchObject({
      state: "extracted",
      format: "markdown",
      chunks: [{ text: "# Tea\n\nSteep it.", start: 0, end: 16, heading: "Tea" }],
    });
    const text = Array.from({ length: 30_000 }, (_, number) => `Sentence n° ${number}.`).join(" ");
    const large = await extractor.extract(request(text));
    expect(large).toMatchObject({ contentHash: createHash("sha256").update(text).digest("hex") });
    expect("chunks" in large && large.chunks.map((chunk) => chunk.text).join(" ") === text).toBe(true);
    expect(children).toHaveLength(1);
    expect(JSON.stringify(vi.mocked(fork).mock.calls)).not.toContain("dummy-secret");
  });

  it("loads a tokenizer once, and does not blame the document if it cannot", async () => {
    const { extractor } = await setUp();
    const folder = await scratchFolder();
    const files = { tokenizer: join(folder, "tokenizer.json"), tokenizerConfig: join(folder, "tokenizer_config.json") };
    const cats = request("Cat sat. Dog ran.", { tokenizer: { kind: "files", ...files }, chunkSize: 3 });
    await expect(extractor.extract(cats)).rejects.toThrow(/cannot load the model file/);
    await writeTinyModel(folder, 8);
    expect(await extractor.extract(cats)).toMatchObject({ chunks: [{ text: "Cat sat." }, { text: "Dog ran." }] });
    await rm(files.tokenizer);
    expect(await extractor.extract(cats)).toMatchObject(EXTRACTED);
  });

  it.each([
    [{ size: 0 }, /^empty/],
    [{ size: MIB + 1 }, /^too large.*limit of 1 MiB/],
    [{ name: "a.png", contentType: "image/png" }, /an image/],
  ])("skips %o without reading it", async (facts, reason) => {
    const { extractor, children } = await setUp({ limits: { bytes: MIB } });
    const read = vi.fn();
    const result = await extractor.extract(request("text", { ...facts, read }));
    expect(result).toEqual({ state: "skipped", reason: expect.stringMatching(reason) });
    expect([read.mock.calls, children]).toEqual([[], []]);
  });

  it("says why a document that it has read is not indexed", async () => {
    const { extractor } = await setUp({ limits: { chunks: 2 } });
    const tight = { chunkSize: 4 };
    expect(await extractor.extract(request("one two", tight))).toMatchObject(EXTRACTED);
    const many = await extractor.extract(request("one two six", tight));
    expect(many).toEqual({ state: "skipped", reason: expect.stringContaining("limit of 2") });
    const damaged = await extractor.extract(request(gzipSync("some text").subarray(0, 15)));
    expect(damaged).toEqual({ state: "failed", reason: expect.stringContaining("damaged") });
  });

  it("rejects when a read fails or gives another size, and carries on", async () => {
    const { extractor, children } = await setUp();
    const error = new Error("gone");
    async function* read(): AsyncGenerator<Uint8Array> {
      yield Buffer.from("so");
      throw error;
    }
    await expect(extractor.extract(request("some text", { read }))).rejects.toBe(error);
    for (const size of [5, 50]) {
      await expect(extractor.extract(request("some text", { size }))).rejects.toMatchObject({ code: "unavailable" });
    }
    expect(await extractor.extract(request("next"))).toMatchObject({ chunks: [{ text: "next" }] });
    expect(children).toHaveLength(1);
  });

  it("reads no faster than its process takes the bytes, and lets go of the read when time runs out", async () => {
    const { extractor, children, clock } = await setUp();
    await extractor.extract(request("warm"));
    process.kill(children[0]!.pid!, "SIGSTOP");
    let [yielded, released] = [0, false];
    async function* read(): AsyncGenerator<Uint8Array> {
      try {
        for (; yielded < 100; yielded++) yield Buffer.alloc(MIB);
      } finally {
        released = true;
      }
    }
    const stalled = extractor.extract(request("", { size: 100 * MIB, read })).catch((error: unknown) => error);
    expect(await extractor.extract(request("meanwhile"))).toMatchObject(EXTRACTED);
    expect(yielded).toBeLessThan(5);
    clock.expireTimeouts();
    expect(await stalled).toMatchObject({ code: "unavailable" });
    await expect.poll(() => released, PATIENCE).toBe(true);
  });

  it("serves small documents while large ones spin, and fails those when their time is up", async () => {
    const { extractor, clock, alive, untilSpinning } = await setUp({ processes: 2, limits: { extractionMs: 7000 } });
    const padding = " ".repeat(200 * KIB);
    const [stuck, waiting] = [extractor.extract(request(`spin${padding}`)), extractor.extract(request(`ok${padding}`))];
    await untilSpinning();
    expect(await extractor.extract(request("small"))).toMatchObject(EXTRACTED);
    clock.expireTimeouts();
    expect(await stuck).toEqual({ state: "failed", reason: expect.stringMatching(/^out of time.*7 seconds/) });
    expect(await waiting).toMatchObject(EXTRACTED);
    // The second was idle for too long.
    await expect.poll(alive, PATIENCE).toEqual([false, false, true]);
  });

  it.each(["fill buffers", "fill the heap"])("fails a document whose parser would %s without a pause", async (text) => {
    const { extractor, alive } = await setUp({ limits: { residentBytes: 300 * MIB } });
    const result = await extractor.extract(request(text));
    expect(result).toEqual({ state: "failed", reason: expect.stringMatching(/^out of memory.*300 MiB/) });
    expect(alive()).toEqual([false]);
  });

  it("retires a process that has grown large", async () => {
    const { extractor, alive } = await setUp({ limits: { residentBytes: 440 * MIB } });
    expect(await extractor.extract(request("grow"))).toMatchObject(EXTRACTED);
    expect(alive()).toEqual([false]);
  });

  it("asks for a retry when its process is killed, and replaces one that dies busy or idle", async () => {
    const { extractor, children, untilSpinning } = await setUp();
    const stuck = extractor.extract(request("spin"));
    await untilSpinning();
    children[0]!.kill("SIGKILL");
    await expect(stuck).rejects.toMatchObject({ code: "unavailable", message: expect.stringContaining("SIGKILL") });
    expect(await extractor.extract(request("next"))).toMatchObject(EXTRACTED);
    children[1]!.kill("SIGKILL");
    await once(children[1]!, "close");
    expect(await extractor.extract(request("last"))).toMatchObject(EXTRACTED);
  });

  it("rejects running, waiting and later documents when it is closed", async () => {
    const { extractor, alive, untilSpinning } = await setUp({ processes: 1 });
    const codeOf = (text: string) => extractor.extract(request(text)).catch((error: { code: string }) => error.code);
    const codes = [codeOf("spin"), codeOf("waiting")];
    await untilSpinning();
    await extractor.close();
    expect(alive()).toEqual([false]);
    expect(await Promise.all([...codes, codeOf("later")])).toEqual(["unavailable", "unavailable", "unavailable"]);
  });
});

describe("a program that extracts", () => {
  /** Prints the id of its extraction process once that spins, or once `text` is extracted. */
  async function runProgram(text: string): Promise<{ program: ChildProcess; childPid: number }> {
    const source = `
      import processes from "node:child_process";
      import { syncBuiltinESMExports } from "node:module";
      import { Extractor } from ${JSON.stringify(new URL("../../../dist/ingest/documents/extractor.js", import.meta.url))};
      const [, faults, text] = process.argv, { fork } = processes;
      let child;
      processes.fork = (path, how) => {
        child = fork(path, { ...how, execArgv: [...how.execArgv, "--require", faults] });
        child.stderr.on("data", () => console.log(String(child.pid)));
        return child;
      };
      syncBuiltinESMExports();
      const request = { name: "a.txt", size: text.length, tokenizer: { kind: "bytes" }, chunkSize: 9, chunkOverlap: 0 };
      await new Extractor().extract({ ...request, async *read() { yield Buffer.from(text); } });
      console.log(String(child.pid));`;
    const program = spawn(process.execPath, ["--input-type=module", "--eval", source, await writeFaults(), text], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void program.kill("SIGKILL"));
    const childPid = Number(String(await once(program.stdout, "data")));
    expect(childPid).toBeGreaterThan(0);
    return { program, childPid };
  }

  it("exits without closing its extractor, and leaves no process", async () => {
    const { program, childPid } = await runProgram("text");
    await expect.poll(() => program.exitCode, PATIENCE).toBe(0);
    await expect.poll(() => isRunning(childPid), PATIENCE).toBe(false);
  });

  it("takes a spinning process with it when it is killed", async () => {
    const { program, childPid } = await runProgram("spin");
    onTestFinished(() => void (isRunning(childPid) && process.kill(childPid, "SIGKILL")));
    expect(isRunning(childPid)).toBe(true);
    program.kill("SIGKILL");
    await expect.poll(() => isRunning(childPid), PATIENCE).toBe(false);
  });
});
