import { afterAll, vi } from "vitest";

// The next file runs on the same modules and globals.
afterAll(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  vi.useRealTimers();
});
