import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { systemRandom } from "../../src/base/random.js";
import type { ModelSpec, PinnedFile } from "../../src/models/catalog.js";
import { type CacheOptions, filesInCache } from "../../src/models/model-files.js";
import { DEFAULT_MODEL, type DownloadProgress, Models } from "../../src/models/models.js";
import { ManualClock } from "./manual-clock.js";
import { type MockHub, startHub } from "./mock-hub.js";
import { scratchFolder } from "./scratch-folder.js";

const WEIGHTS = "weights ".repeat(50_000);
const CONTENTS: Record<string, string> = { "config.json": "{}", "words.json": "[1]", "onnx/model.onnx": WEIGHTS };

function pin(path: string): PinnedFile {
  const content = CONTENTS[path]!;
  return { path, sizeBytes: content.length, sha256: createHash("sha256").update(content).digest("hex") };
}

const SPEC: ModelSpec = {
  kind: "embedder",
  name: "small",
  repository: "maker/small",
  revision: "abc123",
  files: { tokenizerConfig: pin("config.json"), tokenizer: pin("words.json"), weights: pin("onnx/model.onnx") },
  dimension: 4,
  windowTokens: 8,
  maxTextTokens: 6,
  pooling: "mean",
  prefixes: { query: "", passage: "" },
};

function serve(response: ServerResponse, path: string): void {
  response.end(CONTENTS[path.replace(/^.*\/resolve\/\w+\//, "")]);
}

/** Serves the small files, and leaves the weights to `answer`. */
function hubWithWeights(answer: (response: ServerResponse, attempt: number) => void): Promise<MockHub> {
  let attempts = 0;
  return startHub((response, path) => (path.endsWith(".onnx") ? answer(response, ++attempts) : serve(response, path)));
}

async function cacheOf(hub: MockHub, clock = new ManualClock()): Promise<CacheOptions> {
  return {
    cacheFolder: await scratchFolder(),
    hubEndpoint: hub.endpoint,
    runtime: { clock, random: systemRandom },
    signal: new AbortController().signal,
  };
}

const weightsFolder = (cache: CacheOptions): string => join(cache.cacheFolder, "small", "onnx");

async function expectWholeWeights(cache: CacheOptions): Promise<void> {
  const { weights } = await filesInCache(SPEC, cache);
  expect(await readFile(weights, "utf8")).toBe(WEIGHTS);
  expect(await readdir(weightsFolder(cache))).toEqual(["model.onnx"]);
}

afterEach(() => vi.unstubAllEnvs());

describe("the model cache", () => {
  it("downloads each file once, at the pinned revision", async () => {
    const hub = await startHub(serve);
    const cache = await cacheOf(hub);
    await expectWholeWeights(cache);
    await expectWholeWeights(cache);
    expect(hub.requests).toEqual(Object.keys(CONTENTS).map((path) => `/maker/small/resolve/abc123/${path}`));
  });

  it("reports progress up to each file's size", async () => {
    const progress: DownloadProgress[] = [];
    await filesInCache(SPEC, { ...(await cacheOf(await startHub(serve))), onProgress: (p) => progress.push(p) });
    expect(progress[0]).toEqual({ file: "config.json", loadedBytes: 2, totalBytes: 2 });
    expect(progress.filter(({ file }) => file === "onnx/model.onnx").length).toBeGreaterThan(1);
    expect(progress.at(-1)).toEqual({ file: "onnx/model.onnx", loadedBytes: 400_000, totalBytes: 400_000 });
  });

  it("follows redirects from a mirror that has a path and a trailing slash", async () => {
    const hub = await startHub((response, path) => {
      if (path.startsWith("/cdn")) serve(response, path);
      else response.writeHead(302, { location: `/cdn${path}` }).end();
    });
    await expectWholeWeights({ ...(await cacheOf(hub)), hubEndpoint: `${hub.endpoint}/mirror/` });
    expect(hub.requests[0]).toBe("/mirror/maker/small/resolve/abc123/config.json");
  });

  it("takes the main branch from a mirror that lacks the pinned revision", async () => {
    const hub = await startHub((response, path) => {
      if (path.includes("/main/")) serve(response, path);
      else response.writeHead(404).end();
    });
    await expectWholeWeights(await cacheOf(hub));
  });

  it("ends with one whole copy when two downloads overlap", async () => {
    const started: ServerResponse[] = [];
    const hub = await hubWithWeights((response) => {
      response.write(WEIGHTS.slice(0, 1000));
      if (started.push(response) === 2) for (const each of started) each.end(WEIGHTS.slice(1000));
    });
    const cache = await cacheOf(hub);
    await Promise.all([filesInCache(SPEC, cache), filesInCache(SPEC, cache)]);
    await expectWholeWeights(cache);
    expect(started).toHaveLength(2);
  });

  it("names a damaged file and downloads it again", async () => {
    const hub = await startHub(serve);
    const onNotice = vi.fn();
    const cache = { ...(await cacheOf(hub)), onNotice };
    const { weights } = await filesInCache(SPEC, cache);
    await writeFile(weights, WEIGHTS.replace("w", "W"));
    await expectWholeWeights(cache);
    expect(onNotice).toHaveBeenCalledExactlyOnceWith(expect.stringContaining(`"${weights}" is damaged`));
    expect(hub.requests).toHaveLength(4);
  });

  it("removes what a killed download left long ago, and spares one that may be running", async () => {
    const cache = await cacheOf(await startHub(serve));
    const folder = weightsFolder(cache);
    await mkdir(folder, { recursive: true });
    for (const age of ["old", "new"]) await writeFile(join(folder, `model.onnx.${age}.partial`), "wei");
    await utimes(join(folder, "model.onnx.old.partial"), 0, 0);
    await filesInCache(SPEC, cache);
    expect((await readdir(folder)).sort()).toEqual(["model.onnx", "model.onnx.new.partial"]);
  });
});

describe("a download that goes wrong", () => {
  it("is tried again after a 503, a broken connection and a short body", async () => {
    const hub = await hubWithWeights((response, attempt) => {
      if (attempt === 1) response.writeHead(503).end();
      else if (attempt === 2) response.write("weig", () => response.destroy());
      else response.end(attempt === 3 ? "weig" : WEIGHTS);
    });
    await expectWholeWeights(await cacheOf(hub));
  });

  it.each([
    ["before its headers", false],
    ["in its body", true],
  ])("gives up on a hub that keeps stalling %s", async (_, sendsSome) => {
    const clock = new ManualClock();
    const hub = await hubWithWeights((response) => (sendsSome ? response.write("weig") : clock.expireTimeouts()));
    const onProgress = ({ file }: DownloadProgress): void => {
      if (file.endsWith(".onnx")) setImmediate(() => clock.expireTimeouts());
    };
    const cache = { ...(await cacheOf(hub, clock)), onProgress };
    await expect(filesInCache(SPEC, cache)).rejects.toThrow("nothing arrived for 60 seconds (4 tries)");
    expect(await readdir(weightsFolder(cache))).toEqual([]);
  });

  it("names the URL, the cause and the ways out when the hub cannot be reached", async () => {
    const hub = await startHub((response) => response.destroy());
    await expect(filesInCache(SPEC, await cacheOf(hub))).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringMatching(
        `${hub.endpoint}/maker/small/resolve/abc123/config.json: other side closed.*HF_ENDPOINT.*local model folder`,
      ),
    });
    expect(hub.requests).toHaveLength(4);
  });

  it("does not repeat a request that the hub refused", async () => {
    const hub = await startHub((response) => response.writeHead(403).end());
    await expect(filesInCache(SPEC, await cacheOf(hub))).rejects.toThrow("HTTP status 403");
    expect(hub.requests).toHaveLength(1);
  });

  it.each([
    ["other bytes", WEIGHTS.toUpperCase(), `not ${SPEC.files.weights.sha256}`],
    ["more bytes", `${WEIGHTS}!`, "longer than 400000 bytes"],
    ["fewer bytes", "<html>", "has 6 bytes, not 400000"],
  ])("keeps nothing of a file with %s than the pinned ones", async (_, body, detail) => {
    const cache = await cacheOf(await hubWithWeights((response) => response.end(body)));
    await expect(filesInCache(SPEC, cache)).rejects.toThrow(new RegExp(`not the file that Serac pins.*${detail}`));
    expect(await readdir(weightsFolder(cache))).toEqual([]);
  });

  it("blames the cache folder, not the hub, when the file cannot be written", async () => {
    const cache = await cacheOf(await startHub(serve));
    await writeFile(join(cache.cacheFolder, "small"), "a file in the way");
    await expect(filesInCache(SPEC, cache)).rejects.toThrow(/cannot save .* writable cache folder/);
  });

  it("refuses a hub address that is no URL, and never repeats a password", async () => {
    const hub = await startHub(serve);
    const cache = await cacheOf(hub);
    await expect(filesInCache(SPEC, { ...cache, hubEndpoint: "mirror" })).rejects.toThrow('is "mirror"; it must be');
    const hubEndpoint = hub.endpoint.replace("//", "//test:testtest@");
    await expect(filesInCache(SPEC, { ...cache, hubEndpoint })).rejects.toMatchObject({
      code: "unavailable",
      message: expect.not.stringContaining("testtest"),
    });
  });
});

describe("the default model's download", () => {
  const refuse = (response: ServerResponse): void => void response.writeHead(403).end();

  it("goes to the hub in the options, or else to HF_ENDPOINT", async () => {
    const [fromVariable, fromOption] = [await startHub(refuse), await startHub(refuse)];
    vi.stubEnv("HF_ENDPOINT", fromVariable.endpoint);
    const cacheFolder = await scratchFolder();
    const embedVia = (hubEndpoint?: string): Promise<unknown> =>
      new Models({ cacheFolder, hubEndpoint }).embedder(DEFAULT_MODEL).embed(["a"], "query");
    await expect(embedVia()).rejects.toThrow(`${fromVariable.endpoint}/Xenova/all-MiniLM-L6-v2/resolve/`);
    await expect(embedVia(fromOption.endpoint)).rejects.toThrow(`${fromOption.endpoint}/Xenova/`);
  });

  it("waits for the first text, is shared by concurrent calls, and is tried afresh after a failure", async () => {
    const hub = await startHub(refuse);
    const models = new Models({ cacheFolder: await scratchFolder(), hubEndpoint: hub.endpoint });
    const embedder = models.embedder(DEFAULT_MODEL);
    expect(await embedder.embed([], "passage")).toEqual({ vectors: [], truncated: 0 });
    expect(hub.requests).toHaveLength(0);
    await Promise.allSettled([embedder.embed(["a"], "query"), embedder.embed(["b"], "passage")]);
    expect(hub.requests).toHaveLength(1);
    await expect(embedder.embed(["a"], "query")).rejects.toThrow("403");
    expect(hub.requests).toHaveLength(2);
  });

  it("is abandoned on close, and leaves no partial file", async () => {
    const hub = await startHub((response) => response.write("{"));
    const cacheFolder = await scratchFolder();
    const models: Models = new Models({
      cacheFolder,
      hubEndpoint: hub.endpoint,
      onProgress: () => void models.close(),
    });
    await expect(models.embedder(DEFAULT_MODEL).embed(["a"], "query")).rejects.toThrow("shutting down");
    expect(await readdir(join(cacheFolder, DEFAULT_MODEL))).toEqual([]);
  });
});

describe("the reranker's download", () => {
  it("waits for the first passage, and asks for a pinned commit", async () => {
    const hub = await startHub((response) => response.writeHead(403).end());
    const reranker = new Models({ cacheFolder: await scratchFolder(), hubEndpoint: hub.endpoint }).reranker();
    expect(await reranker.rerank("a", [])).toEqual({ scores: [], truncated: 0 });
    expect(hub.requests).toEqual([]);
    await expect(reranker.rerank("a", ["b"])).rejects.toThrow("403");
    expect(hub.requests).toEqual([
      expect.stringMatching("^/cross-encoder/ms-marco-MiniLM-L6-v2/resolve/[0-9a-f]{40}/"),
    ]);
  });
});
