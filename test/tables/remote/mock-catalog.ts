import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { stringifyJson } from "../../../src/base/json.js";

export interface Seen {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** Undefined leaves the request unanswered. */
export type Answer = { status?: number; headers?: Record<string, string>; body?: unknown } | undefined;

/** A server on a free loopback port that notes every request. */
export async function mockServer(answer: (request: Seen) => Answer): Promise<{ url: string; seen: Seen[] }> {
  const seen: Seen[] = [];
  const server = createServer(async (request, response) => {
    seen.push({ url: request.url!, headers: request.headers, body: await text(request) });
    const reply = answer(seen.at(-1)!);
    if (!reply) return;
    const { status = 200, headers, body = "" } = reply;
    response.writeHead(status, headers).end(typeof body === "string" ? body : stringifyJson(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  // A TCP server's address is never a string.
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}

/** Of a table with one column. A snapshot's manifest list is `metadata/snap-<id>.avro`, and nobody writes it. */
export function tableMetadata(location: string, snapshotId?: bigint, more: object = {}): object {
  const snapshot = {
    "snapshot-id": snapshotId,
    "sequence-number": 1,
    "timestamp-ms": 1000,
    "manifest-list": `${location}/metadata/snap-${snapshotId}.avro`,
    summary: { operation: "append" },
  };
  return {
    "format-version": 2,
    "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1",
    location,
    "last-sequence-number": 1,
    "last-updated-ms": 1000,
    "last-column-id": 1,
    schemas: [{ type: "struct", "schema-id": 0, fields: [{ id: 1, name: "id", required: true, type: "long" }] }],
    "current-schema-id": 0,
    "partition-specs": [{ "spec-id": 0, fields: [] }],
    "default-spec-id": 0,
    "last-partition-id": 999,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    "default-sort-order-id": 0,
    "current-snapshot-id": snapshotId,
    snapshots: snapshotId === undefined ? [] : [snapshot],
    ...more,
  };
}
