import { execFileSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { nativeAddon } from "../../src/base/native.js";
import { DiskFile } from "../../src/storage/cache/disk-file.js";
import { SyncGate } from "../../src/storage/cache/sync-gate.js";
import { noise } from "./support/noise.js";
import { expectBytes } from "./support/samples.js";

const PAGE = 4096;
const EXT4_AND_XFS = [0xef53, 0x58465342];
const bytes = noise(256 * PAGE);

/** Its gate never pauses. */
function fileUnder(parent: string) {
  const folder = mkdtempSync(join(parent, "serac-test-"));
  const path = join(folder, "file");
  writeFileSync(path, bytes);
  const fd = openSync(path, "r");
  onTestFinished(() => {
    closeSync(fd);
    rmSync(folder, { recursive: true });
  });
  return { path, file: new DiskFile(fd, new SyncGate(() => 1)) };
}

// The temporary folder may be in RAM, as the second always is. The kernel cannot be asked about such files.
const ON_DISK = join(import.meta.dirname, "../../dist");

describe.each([ON_DISK, "/dev/shm"].filter(existsSync))("a file under %s", (parent) => {
  it("is read into whichever array is given, and nowhere else", () => {
    const { file } = fileUnder(parent);
    const targets = [new Uint8Array(12), new Uint8Array(new SharedArrayBuffer(20), 8)];
    for (const [i, target] of [...targets, ...targets].entries()) {
      expect(file.tryRead(100 * i, 8, target, 2)).toBe(true);
      expectBytes(target, Uint8Array.of(0, 0, ...bytes.subarray(100 * i, 100 * i + 8), 0, 0));
    }
    for (const at of [-1, 5]) expect(() => file.tryRead(0, 8, targets[0], at)).toThrow(RangeError);
  });

  it("says when it ends too soon", async () => {
    const { file } = fileUnder(parent);
    expect(file.tryRead(bytes.length - 4, 8, new Uint8Array(8), 0)).toBe(false);
    expect(await file.fill(bytes.length - 4, new Uint8Array(8))).toBe(false);
  });
});

describe.runIf(nativeAddon)("a file that is not in the page cache", () => {
  const bytesFromDevice = () => Number(/^read_bytes: (\d+)/m.exec(readFileSync("/proc/thread-self/io", "utf8"))![1]);

  it("has all its short reads under way before any is waited for, with no readahead", async ({ skip }) => {
    skip(!existsSync("/proc/thread-self/io"), "the kernel does not count reads");
    skip(!EXT4_AND_XFS.includes(statfsSync(ON_DISK).type), "other file systems read in other units");
    const { file, path } = fileUnder(ON_DISK);
    const readPages = (first: number) => {
      const targets = Array.from({ length: 20 }, () => new Uint8Array(PAGE));
      const filled = Promise.all(targets.map((target, i) => file.fill((first + i) * PAGE, target)));
      return { targets, filled };
    };
    await readPages(100).filled;
    fsyncSync(file.fd);
    execFileSync("dd", [`if=${path}`, "iflag=nocache", "count=0"], { stdio: "ignore" });

    const before = bytesFromDevice();
    const { targets, filled } = readPages(0);
    const started = bytesFromDevice() - before;
    await filled;
    expectBytes(Buffer.concat(targets), bytes.subarray(0, 20 * PAGE));
    expect(started).toBe(20 * PAGE);
  });
});
