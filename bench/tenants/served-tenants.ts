import pLimit from "p-limit";
import { spreadOf } from "../../dist/bench/report/spread.js";
import type { Spread } from "../../dist/bench/report/report.js";
import type { QueryReply } from "../../dist/engine/operations.js";
import { type ServedNode, serveNode } from "../objects/served-node.js";
import { type SuiteContext, TOP_K } from "../suite.js";
import type { Tenant } from "./tenants.js";

export interface Phase {
  readonly name: string;
  readonly seconds: number;
  /** Of the server: at the end of the phase, and the most since it started. */
  readonly residentBytes: number | undefined;
  readonly peakBytes: number | undefined;
}

export interface ServedTenants {
  readonly phases: readonly Phase[];
  /** Milliseconds over HTTP, one query at a time: the first to an index that is not open, and the one after it. */
  readonly closedMs: Spread;
  readonly openMs: Spread;
}

const CLIENTS = 4;
const TIMED_INDEXES = 100;

/** Takes every index through its life on `serac serve`, and through a restart. */
export async function serveTenants(
  store: string,
  tenants: readonly Tenant[],
  { onProgress }: SuiteContext,
): Promise<ServedTenants> {
  const phases: Phase[] = [];
  let node = await serveNode(store);
  const forEach = async (name: string, step: (tenant: Tenant) => Promise<unknown>): Promise<void> => {
    const startedAtMs = performance.now();
    await pLimit(CLIENTS).map(tenants, step);
    const seconds = (performance.now() - startedAtMs) / 1000;
    phases.push({ name, seconds, residentBytes: node.memory("VmRSS"), peakBytes: node.memory("VmHWM") });
    onProgress(`${name}: ${tenants.length} indexes`);
  };
  const pathOf = ({ name }: Tenant): string => `/indexes/${name.bucket}/${name.index}`;
  try {
    await forEach("Create", ({ name, dimension }) => node.call("POST", "/indexes", { ...name, dimension }));
    await forEach("Write", (tenant) => node.call("POST", `${pathOf(tenant)}/upsert`, { rows: tenant.rows }));
    await forEach("Flush", (tenant) => node.call("POST", `${pathOf(tenant)}/flush`, {}));
    await forEach("Query", (tenant) => query(node, tenant));
    await node.stop();

    node = await serveNode(store);
    const [closedMs, openMs]: [number[], number[]] = [[], []];
    for (const tenant of tenants.slice(-TIMED_INDEXES)) {
      closedMs.push(await query(node, tenant));
      openMs.push(await query(node, tenant));
    }
    await forEach("Restart, then query", (tenant) => query(node, tenant));
    return { phases, closedMs: spreadOf(closedMs), openMs: spreadOf(openMs) };
  } finally {
    await node.stop();
  }
}

/** Returns its milliseconds. */
async function query(node: ServedNode, { name, rows }: Tenant): Promise<number> {
  const { key, vector } = rows[0]!;
  const startedAtMs = performance.now();
  const { hits } = await node.call<QueryReply>("POST", "/query", { ...name, vector, topK: TOP_K });
  if (hits[0]?.key !== key) throw new Error(`index ${name.index} did not find the row ${key} by its own vector`);
  return performance.now() - startedAtMs;
}
