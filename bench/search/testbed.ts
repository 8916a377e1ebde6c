import { join } from "node:path";
import { PEER_NAMES } from "../../dist/bench/peers/peers.js";
import { Testbed } from "../../dist/bench/processes/testbed.js";
import { type CompareOptions, EFFORT_BY_PROFILE } from "../../dist/bench/search/compare.js";
import { CACHE_FOLDER, OUTPUT_FOLDER, TRUTH_FOLDER } from "../paths.js";
import type { SuiteContext } from "../suite.js";

export function testbedOf({ scratch, onProgress, keep }: SuiteContext): Testbed {
  const contenders = keep === "all" ? (["serac", ...PEER_NAMES] as const) : keep === "peers" ? PEER_NAMES : [];
  const kept = { folder: join(OUTPUT_FOLDER, "indexes"), contenders };
  return new Testbed({ scratch, onProgress, cacheFolder: CACHE_FOLDER, keep: kept });
}

export function compareOptionsOf(context: SuiteContext): CompareOptions {
  const { profile, passes, parts, peers = PEER_NAMES, onProgress } = context;
  const { queries, slowQueries } = EFFORT_BY_PROFILE[profile];
  const truthFolder = TRUTH_FOLDER;
  return { queries: context.queries ?? queries, slowQueries, passes, parts, peers, onProgress, truthFolder };
}
