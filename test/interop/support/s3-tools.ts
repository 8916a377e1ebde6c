import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { testFolder } from "../../support/engines.js";

const DUMMY = { accessKeyId: "test", secretAccessKey: "testtest" };
const TIMEOUT_MS = 300_000;

/** A URL alone gets dummy credentials. */
type Endpoint = string | { readonly url: string; readonly credentials: typeof DUMMY };

const partsOf = (endpoint: Endpoint) =>
  typeof endpoint === "string" ? { url: endpoint, credentials: DUMMY } : endpoint;

export interface ToolOutput {
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the AWS CLI against an endpoint, within a test. Rejects with its output if it fails. */
export function aws(endpoint: Endpoint, ...args: string[]): Promise<ToolOutput> {
  const { url, credentials } = partsOf(endpoint);
  return run("awscli/bin/aws", args, {
    AWS_ENDPOINT_URL: url,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_REGION: "us-east-1",
    AWS_PAGER: "",
  });
}

/** Likewise for rclone, to which the endpoint is the remote `serac:`. */
export function rclone(endpoint: Endpoint, ...args: string[]): Promise<ToolOutput> {
  const { url, credentials } = partsOf(endpoint);
  return run("rclone/bin/rclone", args, {
    RCLONE_CONFIG: "",
    RCLONE_CONFIG_SERAC_TYPE: "s3",
    RCLONE_CONFIG_SERAC_PROVIDER: "Other",
    RCLONE_CONFIG_SERAC_ENDPOINT: url,
    RCLONE_CONFIG_SERAC_ACCESS_KEY_ID: credentials.accessKeyId,
    RCLONE_CONFIG_SERAC_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  });
}

/** With an empty home and none of this process's environment, so that no real account or proxy can be reached. */
async function run(program: string, args: string[], env: Record<string, string>): Promise<ToolOutput> {
  const binary = fileURLToPath(new URL(`../../../.cache/services/${program}`, import.meta.url));
  if (!existsSync(binary)) throw new Error(`${binary} is missing; run .ci/install-services`);
  const child = spawn(binary, args, {
    env: {
      PATH: process.env.PATH,
      HOME: testFolder(),
      LC_ALL: "C.UTF-8",
      AWS_ACCESS_KEY_ID: DUMMY.accessKeyId,
      AWS_SECRET_ACCESS_KEY: DUMMY.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: "true",
      ...env,
    },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
  });
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (code === 0) return { stdout, stderr };
  throw new Error(`${program} ${args.join(" ")} ended with ${signal ?? `status ${code}`}:\n${stdout}${stderr}`);
}
