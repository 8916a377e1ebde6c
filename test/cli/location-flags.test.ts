import { Command } from "commander";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { engineOptionsOf } from "../../src/cli/engine-options.js";
import { addStoreFlags, type StoreFlags } from "../../src/cli/flags.js";
import { Reporter } from "../../src/cli/reporter.js";

function allowedBy(args: string[], variable: string) {
  vi.stubEnv("SERAC_ALLOW_LOCATION", variable);
  onTestFinished(() => void vi.unstubAllEnvs());
  const flags = addStoreFlags(new Command()).parse(args, { from: "user" }).opts<StoreFlags>();
  return engineOptionsOf(flags, new Reporter()).allowedLocations;
}

describe("--allow-location", () => {
  it("can be repeated, and overrules its variable", () => {
    expect(allowedBy(["--allow-location", "a,b", "--allow-location", "s3://c"], "/d")).toEqual(["a,b", "s3://c"]);
    expect(allowedBy([], "/d")).toEqual(["/d"]);
  });

  it("allows nothing if it is empty, and so not the current folder", () => {
    expect(allowedBy(["--allow-location", ""], "")).toEqual([]);
    expect(allowedBy([], "")).toEqual([]);
  });
});
