import { expect } from "vitest";
import { connect } from "../../src/client/index.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { writeTinyModel } from "../support/tiny-model.js";

export const NOTES = { bucket: "shop", index: "notes" };
export const ROWS = [
  {
    key: "pool",
    text: "The database pool was full, so checkout stalled.",
    metadata: { customer: "acme", title: "Pool" },
  },
  { key: "cert", text: "The certificate expired at midnight.", metadata: { customer: "globex" } },
  { key: "disk", text: "Logs filled the volume, and jobs failed with ENOSPC.", metadata: { customer: "acme" } },
];

/** A server with the stand-in models and an index of ROWS, and its client. */
export async function ragServer(options: Partial<EngineOptions> = {}, definition: object = {}) {
  const served = await testServer({ modelFolder: await writeTinyModel(testFolder()), ...options });
  const serac = connect(served.url, { retries: 0 });
  await serac.createIndex({ ...NOTES, ...definition });
  await serac.upsert({ ...NOTES, rows: ROWS });
  return { ...served, serac };
}

export const refusal = (code: string, message: string | RegExp) => ({
  code,
  message: typeof message === "string" ? expect.stringContaining(message) : expect.stringMatching(message),
});
