import { expect, it } from "vitest";
import { browserBundle } from "./browser-bundle.js";

it("bundles for a browser, small, and with nothing of Node or of the server", async () => {
  const { code, inputs } = await browserBundle();
  expect(inputs.filter((input) => !input.startsWith("dist/client/")).sort()).toEqual([
    "<stdin>",
    "dist/base/errors.js",
    "dist/base/json.js",
    "dist/contract/endpoints.js",
    "dist/contract/media-types.js",
    "dist/contract/narrowing-headers.js",
    "node_modules/eventsource-parser/dist/index.js",
  ]);
  expect(code).not.toMatch(/\b(Buffer|process)\./);
  expect(code.length).toBeLessThan(30_000);
});
