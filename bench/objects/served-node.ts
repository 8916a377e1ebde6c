import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { S3 } from "@aws-sdk/client-s3";
import { BENCH_FOLDER, CACHE_FOLDER } from "../paths.js";

/** `serac serve` in a process of its own, and the stock SDK's client for it. */
export interface ServedNode {
  readonly url: string;
  readonly pid: number;
  readonly s3: S3;
  call<Reply>(method: string, path: string, body?: object): Promise<Reply>;
  /** Resident bytes, now or at their peak. Undefined where there is no /proc. */
  memory(kind: "VmRSS" | "VmHWM"): number | undefined;
  stop(): Promise<void>;
}

export async function serveNode(store: string): Promise<ServedNode> {
  const args = ["serve", "--port", "0", "--store", store, "--cache-folder", CACHE_FOLDER];
  const child = spawn(process.execPath, [join(BENCH_FOLDER, "../dist/cli/main.js"), ...args], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  const [line] = await Promise.race([once(createInterface({ input: child.stdout }), "line"), closed]);
  const endpoint = /http:\S+/.exec(String(line))?.[0];
  if (!endpoint) throw new Error("serac serve did not start");
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const credentials = { accessKeyId: "any", secretAccessKey: "any" };
  const s3 = new S3({ endpoint, region: "us-east-1", credentials, forcePathStyle: true, maxAttempts: 1 });
  return {
    url: endpoint,
    pid: child.pid!,
    s3,
    async call(method, path, body) {
      const response = await fetch(`${endpoint}/v1${path}`, { method, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
      return response.json();
    },
    memory(kind) {
      if (process.platform !== "linux") return undefined;
      return (
        1024 * Number(new RegExp(`${kind}:\\s*(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))![1])
      );
    },
    async stop() {
      s3.destroy();
      child.kill("SIGKILL");
      await closed;
    },
  };
}
