import { Writable } from "node:stream";
import { expect, it, onTestFinished, vi } from "vitest";
import { Log } from "../../../src/api/monitoring/log.js";
import { RequestLog } from "../../../src/api/monitoring/request-log.js";
import { summaryOfBroken } from "../../../src/api/monitoring/request-record.js";
import { MIB } from "../../../src/base/bytes.js";
import { corrupt } from "../../../src/base/errors.js";
import { loggedErrorOf } from "../../../src/base/logged-error.js";
import { linesOf, testLog } from "./fixtures.js";

const FORGERY = 'x"}\n{"level":"error"}\r\u2028\u0085\x1b[2J\u202e';

it.each(["json", "text"] as const)("keeps a user's text within its line, in %s", (format) => {
  const { log, text } = testLog("info", format);
  log.write("info", "notice", FORGERY, { item: FORGERY });
  log.write("debug", "notice", "below the level");
  expect(text()).toMatch(/^[ -~]+\n$/);
  if (format === "json") expect(linesOf(text())).toMatchObject([{ level: "info", message: FORGERY, item: FORGERY }]);
});

it("gives people a stack on indented lines", () => {
  const { log, text } = testLog("info", "text");
  log.write("error", "failure", loggedErrorOf(new TypeError("broken")), { requestId: "r1", absent: undefined });
  expect(text()).toMatch(/^\S+Z ERROR TypeError: broken requestId=r1\n( {4}at .+\n)+$/);
});

it.each<(value: string) => unknown>([
  (value) => JSON.parse(`{"a": ${value}\n    at ${value}}`),
  (value) => Buffer.alloc(`it's a ${value}` as never),
  (value) => BigInt(value),
  (value) => new RegExp(`(${value}`),
])("leaves out the value that a library's message repeats, also within a message of its own (%#)", (fail) => {
  const failing = vi.fn(() => fail("canary"));
  expect(failing).toThrow("canary");
  const cause: Error = failing.mock.results[0].value;
  expect(loggedErrorOf(cause)).not.toContain("canary");
  const own = loggedErrorOf(corrupt("a/b", `cannot be read: ${cause.message}`, cause));
  expect(own).toContain('stored object "a/b" cannot be read: ');
  expect(own).not.toContain("canary");
});

it("drops lines while its reader stalls, and then says how many", () => {
  let written = "";
  let resume: (() => void) | undefined;
  let isStalled = true;
  const stream = new Writable({
    write: (chunk, _, done) => ((written += chunk), isStalled ? (resume = done) : done()),
  });
  const log = new Log(stream, "info", "json");
  for (let i = 0; i < 5000; i++) {
    log.write("info", "notice", "x".repeat(1000));
    log.flush();
  }
  expect(stream.writableLength).toBeLessThan(1.01 * MIB);
  isStalled = false;
  resume!();
  log.write("info", "notice", "last");
  log.flush();
  const lines = linesOf(written);
  expect(lines.slice(-2)).toMatchObject([{ event: "log", count: 5000 - (lines.length - 2) }, { message: "last" }]);
});

it("writes a hundred lines a second of a flood of refusals, and counts the rest", () => {
  const now = vi.spyOn(performance, "now").mockReturnValue(5000);
  onTestFinished(() => now.mockRestore());
  const { log, lines } = testLog("info");
  const [requests, summary] = [new RequestLog(log), summaryOfBroken(400)];
  for (let i = 0; i < 250; i++) requests.add(summary, () => summary);
  now.mockReturnValue(6000);
  requests.add(summary, () => summary);
  expect(lines().slice(100)).toMatchObject([{ skippedLines: 150 }]);
});
