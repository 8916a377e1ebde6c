import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { onTestFinished, vi } from "vitest";
import { AuditLog } from "../../../src/api/monitoring/audit-log.js";
import type { LogFormat, LogLevel } from "../../../src/api/monitoring/log-settings.js";
import { Log } from "../../../src/api/monitoring/log.js";
import { type ServerOptions, startServer } from "../../../src/api/server.js";
import type { Engine } from "../../../src/engine/engine.js";
import { testFolder } from "../../support/engines.js";
import { send } from "../wire.js";

export type Line = Record<string, unknown>;

export const linesOf = (text: string): Line[] => (text.match(/.+/g) ?? []).map((line) => JSON.parse(line));
export const recordsIn = (path: string) => linesOf(readFileSync(path, "utf8"));
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

export function testLog(level: LogLevel = "debug", format: LogFormat = "json") {
  let written = "";
  const stream = new Writable({ write: (chunk, _, done) => ((written += chunk), done()) });
  const log = new Log(stream, level, format);
  const text = () => (log.flush(), written);
  return { log, text, lines: () => linesOf(text()) };
}

/** By series, such as `serac_queue_depth{queue="writes"}`. */
export function figuresOf(text: string): Record<string, number> {
  const samples = [...text.matchAll(/^([a-z].*) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}

/** A server with a log and an audit log. */
export async function monitored(engine: Engine, level: LogLevel = "debug", options: ServerOptions = {}) {
  const path = join(testFolder(), "audit.jsonl");
  const [{ log, lines }, audit] = [testLog(level), await AuditLog.open(path)];
  const notices: [message: string, requestId?: string][] = [];
  const onNotice = (message: string, requestId?: string) => void notices.push([message, requestId]);
  const server = await startServer(engine, { port: 0, log, audit, onNotice, ...options });
  onTestFinished(() => server.close().then(() => audit.close()));
  const { url } = server;
  const scrape = async () => figuresOf((await send(url, "/metrics")).text);
  return { server, url, lines, notices, audit, path, scrape, records: () => recordsIn(path) };
}
