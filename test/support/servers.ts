import { S3Vectors, type S3VectorsClientConfig } from "@aws-sdk/client-s3vectors";
import { onTestFinished } from "vitest";
import { startServer } from "../../src/api/server.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import { testEngine } from "./engines.js";

/** On a busy machine any request may wait for longer than a server should let it. */
export const PATIENT = { queueTimeoutMs: 120_000 };

/** The stock SDK's client, with dummy credentials and no retries. It takes commands, and has a method for each. */
export function testClient(endpoint: string, config: S3VectorsClientConfig = {}) {
  const client = new S3Vectors({
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: "test", secretAccessKey: "testtest" },
    maxAttempts: 1,
    ...config,
  });
  onTestFinished(() => client.destroy());
  return client;
}

/** A server on a free loopback port over `testEngine(options)`, and a client. All close when the test ends. */
export async function testServer(options: Partial<EngineOptions> = {}) {
  const notices: string[] = [];
  const onNotice = (message: string) => void notices.push(message);
  const engine = await testEngine({ onNotice, ...options });
  const server = await startServer(engine, { port: 0, onNotice, admission: PATIENT });
  onTestFinished(() => server.close());
  return { engine, server, url: server.url, client: testClient(server.url), notices };
}
