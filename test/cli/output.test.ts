import { afterEach, expect, it, vi } from "vitest";
import { parseSize } from "../../src/cli/flags.js";
import { Reporter } from "../../src/cli/reporter.js";

afterEach(() => void vi.unstubAllEnvs().useRealTimers());

function download(isTTY: boolean) {
  vi.stubEnv("TERM", "xterm");
  const written: string[] = [];
  const reporter = new Reporter({ isTTY, columns: 80, write: (text) => written.push(text) });
  for (let mb = 1; mb <= 100; mb++) reporter.download({ file: "model.onnx", loadedBytes: mb * 1e6, totalBytes: 1e8 });
  return written;
}

it("shows a download on a terminal as a bar, which it takes away at the end", () => {
  const written = download(true);
  expect(written).toContain("\r\x1b[KDownloading the model [##########----------] 50 of 100 MB");
  expect(written.at(-1)).toBe("\r\x1b[K");
});

it("shows a download in a log as a few plain lines", () => {
  expect(download(false)).toEqual([1, 25, 50, 75, 100].map((mb) => `Downloading the model: ${mb} of 100 MB\n`));
});

it("shows on a terminal how long a call or a task has gone on, and nothing of a quick call", async () => {
  vi.stubEnv("TERM", "xterm").useFakeTimers();
  const written: string[] = [];
  const reporter = new Reporter({ isTTY: true, write: (text) => written.push(text.replace("\r\x1b[K", "")) });
  await reporter.during(vi.advanceTimersByTimeAsync(900));
  await reporter.during(vi.advanceTimersByTimeAsync(2100));
  reporter.progress("Optimizing");
  reporter.notice("A notice");
  await vi.advanceTimersByTimeAsync(1000);
  reporter.clear();
  const call = ["Working (1 s)", "Working (2 s)", ""];
  expect(written).toEqual([...call, "Optimizing", "", "A notice\n", "Optimizing", "Optimizing (1 s)", ""]);
  expect(vi.getTimerCount()).toBe(0);
});

it("reads sizes in powers of 1024 and of 1000", () => {
  expect(["10GiB", "1.5 mib", "2GB", "3k", "0", "7B"].map(parseSize)).toEqual([
    10 * 2 ** 30,
    1_572_864,
    2e9,
    3e3,
    0,
    7,
  ]);
  for (const text of ["", "-1", "GiB", "1iB", "1,5GB"]) expect(() => parseSize(text)).toThrow("such as 512MiB");
});
