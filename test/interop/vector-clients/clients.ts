import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { testFolder } from "../../support/engines.js";
import { TEST_ENV } from "../../support/env.js";
import { startServeProcess } from "../support/serve-process.js";

const MANUAL = new URL("../../../docs/s3-vectors.md", import.meta.url);
const MANUAL_URL = "http://127.0.0.1:7420";
const CACHE = new URL("../../../.cache/", import.meta.url);

/** The path of something that .ci/install-vector-clients has installed. */
export function installed(path: string) {
  const file = fileURLToPath(new URL(`vector-clients/${path}`, CACHE));
  if (!existsSync(file)) throw new Error(`${file} is missing; run .ci/install-vector-clients`);
  return file;
}

/** The URL of a new `serac serve`, which lasts until the test ends. */
export async function serve() {
  return (await startServeProcess(["--store", testFolder(), "--cache-folder", testFolder()])).url;
}

/** The manual's code under a heading, for the server at `url`. */
export function example(heading: string, url: string) {
  const [, code] = new RegExp(`### ${heading}\\n.*?\`\`\`\\w+\\n(.*?)\`\`\``, "s").exec(readFileSync(MANUAL, "utf8"))!;
  if (!code.includes(MANUAL_URL)) throw new Error(`the example for ${heading} names no endpoint`);
  return code.replaceAll(MANUAL_URL, url);
}

/** With an empty home and no telemetry. A client that ignored its endpoint would meet a closed port, and not AWS. */
export async function runClient(program: string, args: string[], cwd: string, env: Record<string, string> = {}) {
  const isolated = {
    ...TEST_ENV,
    PATH: [fileURLToPath(new URL("services/awscli/bin", CACHE)), process.env.PATH].join(delimiter),
    HOME: testFolder(),
    AWS_DEFAULT_REGION: TEST_ENV.AWS_REGION,
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    LANGSMITH_TRACING: "false",
    MASTRA_TELEMETRY_DISABLED: "1",
  };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env: { ...isolated, ...env } }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}
