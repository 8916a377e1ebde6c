import { defineConfig } from "vitest/config";
import { TEST_ENV as env } from "./test/support/env.js";

export default defineConfig({
  test: {
    // The default leaves a core to the main process, which has little to do.
    maxWorkers: "100%",
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/interop/**"],
          env,
          testTimeout: 300_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "interop",
          include: ["test/interop/**/*.test.ts"],
          globalSetup: "test/interop/support/start-spark.ts",
          env,
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
