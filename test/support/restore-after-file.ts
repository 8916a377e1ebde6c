import { afterAll, vi } from "vitest";

const { parse, stringify } = JSON;

// The next file runs on the same modules and globals.
afterAll(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  vi.useRealTimers();
  // PDF.js replaces them, and with its parser the AWS SDK reads large floats as bigints.
  Object.assign(JSON, { parse, stringify });
});
