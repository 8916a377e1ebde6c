import { mkdirSync, readFileSync, renameSync, rmdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { AuditLog } from "../../../src/api/monitoring/audit-log.js";
import { nodeWithIndex } from "../../engine/test-node.js";
import { testFolder } from "../../support/engines.js";
import { send, signedFor } from "../wire.js";
import { eventually, linesOf, monitored, recordsIn } from "./fixtures.js";

const recordOf = (item: string) =>
  ({ protocol: "cli", user: "a", operation: "createKey", outcome: "ok", item }) as const;

it("begins on a new line after half a record, and has every record once it is closed", async () => {
  const path = join(testFolder(), "audit");
  writeFileSync(path, '{"vers');
  const audit = await AuditLog.open(path);
  const items = Array.from({ length: 1000 }, (_, i) => `é${i}"}\n{\u2028`);
  for (const item of items) audit.add(recordOf(item));
  await audit.close();
  const [half, ...rest] = readFileSync(path, "utf8").split("\n");
  expect([half, linesOf(rest.join("\n")).map(({ item }) => item)]).toEqual(['{"vers', items]);
});

it("makes a file that only its owner reads, and names one that it cannot make", async () => {
  const path = join(testFolder(), "audit");
  await (await AuditLog.open(path)).close();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  await expect(AuditLog.open(join(path, "within"))).rejects.toThrow(`cannot write the audit log "${path}/within"`);
});

it("has the server refuse all but its probes while it cannot be written, loses nothing, and recovers", async () => {
  const { url, audit, path, records } = await monitored(await nodeWithIndex());
  renameSync(path, `${path}.1`);
  mkdirSync(path);
  audit.reopen();
  audit.add(recordOf("kept"));
  await eventually(async () => expect((await send(url, "/readyz")).json().reason).toBe("audit_log"));
  expect(await send(url, "/v1/indexes/shop/docs", { method: "DELETE" })).toMatchObject({
    status: 503,
    headers: { "retry-after": "1" },
  });
  expect((await send(url, "/", { headers: signedFor("s3") })).status).toBe(503);
  expect((await send(url, "/metrics")).text).toContain("\nserac_audit_waiting_records 1\n");

  rmdirSync(path);
  await eventually(async () => expect((await send(url, "/readyz")).status).toBe(200));
  expect((await send(url, "/v1/indexes/shop/docs")).status).toBe(200);
  await eventually(() => expect(records()).toMatchObject([{ item: "kept" }, { status: 200 }]));
  expect(recordsIn(`${path}.1`)).toEqual([]);
});
