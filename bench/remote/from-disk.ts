// Queries whose vectors are on the disk and not in the page cache, beside the bare disk.
import { execFileSync, spawn } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Section, Spread } from "../../dist/bench/report/report.js";
import { mean, percentile, spreadOf, verdict } from "../../dist/bench/report/spread.js";
import { spanOf } from "./traffic.js";
import type { Search } from "./workload.js";

const BARE_READS = 40;
/** Until then, V8 is still compiling the code that only a miss runs. */
const WARM_UP_QUERIES = 500;

export interface DiskSubject {
  readonly title: string;
  /** All that its queries read. */
  readonly files: readonly string[];
  readonly search: Search;
  readonly recall: number;
}

export interface DiskFigures extends Pick<DiskSubject, "title" | "recall"> {
  readonly evictedMs: Spread;
  readonly warmMs: Spread;
  readonly bareMs: Spread;
  /** The evicted time over twice the bare disk's plus the warm time. */
  readonly share: Spread;
  /** Read from the device by one query, as the kernel counts them. */
  readonly meanBytes: number;
  readonly leastBytes: number;
}

export function compileBareDisk(folder: string): string {
  const [source, program] = [fileURLToPath(new URL("bare-disk.c", import.meta.url)), join(folder, "bare-disk")];
  execFileSync(process.env.CC || "cc", ["-O2", source, "-o", program]);
  return program;
}

export async function measureFromDisk(
  program: string,
  { title, recall, files, search }: DiskSubject,
  passes: readonly (readonly Float32Array[])[],
): Promise<DiskFigures> {
  const largestFirst = files.toSorted((a, b) => statSync(b).size - statSync(a).size);
  const child = spawn(program, [`${passes[0]![0]!.byteLength}`, `${BARE_READS}`, ...largestFirst], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const ask = async (command: "e" | "a" | "o"): Promise<number> => {
    child.stdin.write(command);
    const { done, value } = await lines.next();
    if (done) throw new Error("the disk cannot be read directly");
    return Number(value);
  };
  const timeOf = (vector: Float32Array): Promise<number> =>
    spanOf(() => search(vector)).then(({ startMs, endMs }) => endMs - startMs);

  const bytes: number[] = [];
  const medians = [];
  try {
    for (let i = 0; i < WARM_UP_QUERIES; i++) {
      await ask("e");
      await search(passes[0]![i % passes[0]!.length]!);
    }
    for (const queries of passes) {
      const times = { evicted: [] as number[], warm: [] as number[], a: [] as number[], o: [] as number[] };
      for (const vector of queries) {
        await ask("e");
        for (const command of ["a", "o"] as const) times[command].push(await ask(command));
        const before = bytesFromDevice();
        times.evicted.push(await timeOf(vector));
        bytes.push(bytesFromDevice() - before);
      }
      for (const vector of queries) await search(vector);
      for (const vector of queries) times.warm.push(await timeOf(vector));
      const bare = Math.min(percentile(times.a, 0.5), percentile(times.o, 0.5));
      medians.push({ evicted: percentile(times.evicted, 0.5), warm: percentile(times.warm, 0.5), bare });
    }
  } finally {
    child.stdin.end();
  }
  return {
    title,
    recall,
    evictedMs: spreadOf(medians.map(({ evicted }) => evicted)),
    warmMs: spreadOf(medians.map(({ warm }) => warm)),
    bareMs: spreadOf(medians.map(({ bare }) => bare)),
    share: spreadOf(medians.map(({ evicted, warm, bare }) => evicted / (2 * bare + warm))),
    meanBytes: mean(bytes),
    leastBytes: Math.min(...bytes),
  };
}

function bytesFromDevice(): number {
  return Number(/^read_bytes: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))![1]);
}

export function diskSection(figures: readonly DiskFigures[], size: string): Section {
  return {
    id: "from-disk",
    title: "From disk, bypassing the page cache",
    method: [
      `${size} Before each query, all the index's files are dropped from the page cache (POSIX_FADV_DONTNEED). The kernel's count of the bytes that the process read from the device shows that this worked: a verdict needs every query to have read some. The RAM tier stays loaded.`,
      `The bare disk is a C program that makes ${BARE_READS} direct reads of a vector's size at random places in the same file, all under way at once (Linux AIO), just before each query. Of two ways to submit them, the faster counts. A figure is the median of the passes' medians.`,
      "A virtual disk may have its host's cache behind it. That serves the bare reads as it does the queries, so trust the ratio more than the times.",
    ],
    charts: [],
    tables: [
      {
        title: "One query at a time",
        columns: [
          "Vectors in",
          "Recall@10",
          "Evicted, ms",
          "Warm, ms",
          "Bare disk, ms",
          "Over the allowance",
          "KiB read",
        ],
        rows: figures.map((each) => {
          const { title, recall, evictedMs, warmMs, bareMs, share, meanBytes } = each;
          return [title, recall, evictedMs, warmMs, bareMs, share, meanBytes / 1024];
        }),
      },
    ],
    verdicts: figures.map(({ title, share, leastBytes }) =>
      verdict(
        `${title}: time over twice the bare disk's ${BARE_READS} reads plus the warm time, at most 1`,
        leastBytes > 0 ? share.median : undefined,
        (ratio) => ratio <= 1,
      ),
    ),
    data: figures,
  };
}
