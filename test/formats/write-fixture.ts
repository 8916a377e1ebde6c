// npm run fixture [-- <name>]. By default the name is the package's version.
import { readFileSync } from "node:fs";
import { messageOf } from "../../src/base/errors.js";
import { makeFixture, saveFixture } from "./fixtures.js";

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
try {
  console.log(`Wrote ${saveFixture(process.argv[2] ?? version, await makeFixture())}`);
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
