// A `Serac` of each kind, which closes when the test ends.
import { onTestFinished } from "vitest";
import { connect, type Serac } from "../../src/client/index.js";
import { open, type OpenOptions } from "../../src/library/index.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";

type Settings = Pick<OpenOptions, "modelFolder" | "chat">;

function closedAfterTest(serac: Serac) {
  onTestFinished(() => serac.close());
  return serac;
}

export const SERACS = {
  client: async (settings: Settings = {}) =>
    closedAfterTest(connect((await testServer({ ...settings, background: true })).url, { retries: 0 })),
  library: async (settings: Settings = {}) =>
    closedAfterTest(await open({ store: testFolder(), cacheFolder: testFolder(), ...settings })),
};

export const KINDS = ["client", "library"] as const;

export async function all<Item>(items: AsyncIterable<Item>) {
  const gathered: Item[] = [];
  for await (const item of items) gathered.push(item);
  return gathered;
}
