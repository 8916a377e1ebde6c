// What a real server's process writes, and how it bears those who read it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { GetObjectCommand, S3 } from "@aws-sdk/client-s3";
import { S3Tables } from "@aws-sdk/client-s3tables";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import { expect, it, onTestFinished } from "vitest";
import { eventually, linesOf, recordsIn } from "../api/monitoring/fixtures.js";
import { send } from "../api/wire.js";
import { chatServer } from "../support/chat-server.js";
import { testEngine, testFolder } from "../support/engines.js";
import { formsOf, testKey } from "../support/keys.js";
import { testClient } from "../support/servers.js";
import { ROOT, runSerac, start } from "./run-serac.js";

const SERVE = ["serve", "--port", "0", "--cache-folder", "cache", "--audit-log", "audit", "--log-level", "debug"];
const TEXT = "canary";

async function urlOf(stdout: NodeJS.ReadableStream) {
  const [line]: string[] = await once(createInterface(stdout), "line");
  return line.slice(line.indexOf("http"));
}

it("writes down who did what, and no secret, signature or text, in any protocol", async () => {
  const cwd = testFolder();
  const made = await runSerac(
    ["key", "create", "root", "--grant", "admin", "--audit-log", "audit", "--cache-folder", "cache", "--json"],
    { cwd },
  );
  const admin = formsOf(JSON.parse(made.stdout).credentials);
  const engine = await testEngine({ store: join(cwd, "serac-data") });
  const reader = await testKey(engine, { name: "reader", grants: [{ right: "read", bucket: "shop" }] });
  await engine.close();
  const chat = await chatServer((call) => call.response.writeHead(401).end(`${TEXT}-chat-key is wrong: ${TEXT}`));
  const env = { SERAC_CHAT_URL: chat.url, SERAC_CHAT_MODEL: "a", SERAC_CHAT_API_KEY: `${TEXT}-chat-key` };
  const { child, stderr, code } = start(SERVE, { cwd, env });
  const url = await urlOf(child.stdout);

  const secrets = [TEXT, admin.credentials.secretAccessKey, reader.credentials.secretAccessKey];
  /** Errors may quote a caller's own text to that caller, but never a credential. */
  const errors: string[] = [];
  const call = async (
    path: string,
    body?: unknown,
    headers: Record<string, string> = admin.headers,
    method?: string,
  ) => {
    const reply = await send(url, path, {
      method,
      headers,
      body: typeof body === "object" ? JSON.stringify(body) : (body as string),
    });
    if (reply.status! >= 400) errors.push(reply.text);
    return reply;
  };
  const statusOf = async (...request: Parameters<typeof call>) => (await call(...request)).status;
  const failure = (sent: Promise<unknown>) =>
    sent.then(
      () => "none",
      (error: Error) => (errors.push(error.message), error.name),
    );

  const name = { bucket: "shop", index: "docs" };
  const question = { ...name, text: TEXT, vector: [1, 0] };
  const minted = await call("/v1/tokens", { subject: "ann" });
  const token = formsOf(minted.json().credentials);
  secrets.push(token.credentials.secretAccessKey, token.credentials.sessionToken!);
  expect([
    await statusOf("/v1/indexes", { ...name, dimension: 2, textField: "text" }),
    await statusOf("/v1/indexes/shop/docs/upsert", { rows: [{ key: "a", text: TEXT, vector: [1, 0] }] }),
    await statusOf("/v1/query", { ...question, where: `text = '${TEXT}'` }, token.headers),
    await statusOf("/v1/query", { ...question, where: `${TEXT} ${TEXT} (` }),
    await statusOf("/v1/query", `{"text": ${TEXT}`),
    await statusOf(`/v1/indexes?where=${TEXT}`),
    await statusOf("/v1/answer", question),
    await statusOf("/v1/indexes/shop/docs", undefined, reader.headers, "DELETE"),
    await statusOf("/v1/indexes", undefined, { authorization: `Bearer ${admin.credentials.secretAccessKey}` }),
    await statusOf("/v1/indexes", undefined, { authorization: `Bearer serac_${admin.id}_${"x".repeat(40)}` }),
    await statusOf(`/v1/indexes?key=${admin.apiKey}`, undefined, {}),
    await statusOf(`/v1/${admin.apiKey}`, undefined, {}),
    await statusOf("/iceberg/v1/config", undefined, token.headers),
    await statusOf("/iceberg/v1/lake/namespaces", { namespace: TEXT }),
    await statusOf("/iceberg/v1/oauth/tokens", `client_secret=${TEXT}`, {}).then((status) => status! >= 400),
  ]).toEqual([201, 200, 200, 400, 400, 400, 200, 403, 401, 401, 401, 401, 200, 400, true]);

  const swapped = { accessKeyId: admin.credentials.secretAccessKey, secretAccessKey: admin.id };
  const config = { endpoint: url, region: "us-east-1", forcePathStyle: true, maxAttempts: 1 };
  const [s3, vectors] = [
    new S3({ ...config, credentials: token.credentials }),
    testClient(url, { credentials: admin.credentials }),
  ];
  const tables = new S3Tables({ ...config, credentials: { ...admin.credentials, secretAccessKey: TEXT } });
  const object = { Bucket: "files", Key: 'a"}\n{"b' };
  await s3.createBucket({ Bucket: object.Bucket });
  await s3.putObject({ ...object, Body: TEXT, Metadata: { note: TEXT }, Tagging: `a=${TEXT}` });
  const presigned = new URL(await getSignedUrl(s3, new GetObjectCommand(object)));
  secrets.push(presigned.searchParams.get("X-Amz-Signature")!);
  const query = { vectorBucketName: "shop", indexName: "docs", topK: 1, queryVector: { float32: [1, 0] } };
  expect([
    await statusOf(presigned.pathname + presigned.search, undefined, {}),
    await statusOf(`/files/other${presigned.search}`, undefined, {}),
    await statusOf(`/files/other${encodeURIComponent(presigned.search)}`, undefined, {}),
    await failure(new S3({ ...config, credentials: swapped }).listBuckets()),
    await failure(vectors.queryVectors({ ...query, filter: { text: TEXT } })),
    await failure(vectors.queryVectors({ ...query, filter: { text: { [`$${TEXT}`]: 1 } } })),
    await failure(tables.listTableBuckets({})),
    await statusOf("/metrics", undefined, {}),
    await statusOf("/metrics", undefined, reader.headers),
    await statusOf("/readyz", undefined, {}),
  ]).toEqual([
    200,
    403,
    401,
    "InvalidAccessKeyId",
    "none",
    "ValidationException",
    "InvalidSignatureException",
    401,
    403,
    200,
  ]);
  expect(await statusOf(`/v1/keys/${reader.apiKey}`, undefined, {}, "DELETE")).toBe(401);
  await call(`/v1/keys/${reader.name}`, undefined, admin.headers, "DELETE");
  const metrics = (await call("/metrics")).text;
  child.kill("SIGTERM");
  expect(await code).toBe(0);

  const [log, audit] = [await stderr, readFileSync(join(cwd, "audit"), "utf8")];
  for (const secret of [...secrets, "X-Amz-"]) expect(log + audit + metrics).not.toContain(secret);
  for (const secret of secrets.slice(1)) expect(errors.join()).not.toContain(secret);
  expect(audit).toContain(`/v1/serac_${admin.id}_hidden`);
  expect(metrics).toContain('serac_refusals_total{cause="forbidden"} 2');
  const [byCommand, ...records] = linesOf(audit);
  expect(byCommand).toMatchObject({
    protocol: "cli",
    user: expect.any(String),
    operation: "createKey",
    item: admin.id,
  });
  // The log has the readiness probe and the last scrape too.
  expect(linesOf(log).filter(({ event }) => event === "request")).toHaveLength(records.length + 2);
  const ann = { keyId: admin.id, keyName: "root", tokenId: token.id, subject: "ann", address: "127.0.0.1" };
  for (const record of [
    { operation: "revokeKey", item: reader.id, keyId: admin.id, outcome: "ok" },
    { operation: "createToken", item: token.id, keyId: admin.id, outcome: "ok" },
    { ...ann, ...name, protocol: "v1", operation: "query", right: "read", outcome: "ok" },
    { ...ann, protocol: "s3", operation: "GetObject", bucket: "files", item: object.Key, outcome: "ok" },
    { ...name, keyName: "reader", operation: "deleteIndex", outcome: "refused", refusal: "forbidden" },
    { keyId: admin.id, protocol: "v1", refusal: "unauthenticated" },
    { keyId: admin.id, protocol: "s3tables", refusal: "unauthenticated", code: "SignatureDoesNotMatch" },
  ])
    expect(records).toContainEqual(expect.objectContaining(record));
});

it("reopens its audit log on SIGHUP, and serves on through a drain delay", async () => {
  const cwd = testFolder();
  const { child } = start([...SERVE, "--drain-delay", "600"], { cwd });
  const [url, path] = [await urlOf(child.stdout), join(cwd, "audit")];
  const idsIn = (file: string) => recordsIn(file).map(({ requestId }) => requestId);
  await send(url, "/v1/indexes", { headers: { "x-request-id": "old" } });
  await eventually(() => expect(idsIn(path)).toEqual(["old"]));
  renameSync(path, `${path}.1`);
  child.kill("SIGHUP");
  await eventually(() => expect(existsSync(path)).toBe(true));

  child.kill("SIGTERM");
  await eventually(async () => expect((await send(url, "/readyz")).json().reason).toBe("draining"));
  expect((await send(url, "/v1/indexes", { headers: { "x-request-id": "new" } })).status).toBe(200);
  await eventually(() => expect([idsIn(`${path}.1`), idsIn(path)]).toEqual([["old"], ["new"]]));
});

it("refuses requests once its audit log's file is full, and writes a record that was cut off to the next", async () => {
  const cwd = testFolder();
  const words = [
    process.execPath,
    join(ROOT, "dist/cli/main.js"),
    ...SERVE,
    "--store",
    "memory://",
    "--disk-cache-size",
    "0",
  ];
  const child = spawn("sh", ["-c", 'ulimit -f 2 && exec "$@"', "sh", ...words], { cwd });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stderr.resume();
  const [url, path] = [await urlOf(child.stdout), join(cwd, "audit")];
  let served = 0;
  while ((await send(url, "/v1/indexes", { headers: { "x-request-id": String(served) } })).status === 200) {
    served++;
    // One record at a time, so that what is kept fits the next file.
    await eventually(async () => {
      const isWritten = (await send(url, "/metrics")).text.includes(`\nserac_audit_records_total ${served}\n`);
      expect(isWritten || (await send(url, "/readyz")).status === 503).toBe(true);
    });
  }
  renameSync(path, `${path}.1`);
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  const whole = linesOf(readFileSync(`${path}.1`, "utf8").replace(/[^\n]*$/, "") + readFileSync(path, "utf8"));
  expect(whole.map(({ requestId }) => Number(requestId))).toEqual(Array.from({ length: served }, (_, i) => i));
});

it.each(["stalls", "has gone"])("serves and stops though the reader of its log %s", async (fate) => {
  const cwd = testFolder();
  const child = spawn(process.execPath, [join(ROOT, "dist/cli/main.js"), ...SERVE], { cwd });
  onTestFinished(() => void (child.kill("SIGKILL"), child.stderr.destroy()));
  const url = await urlOf(child.stdout);
  if (fate === "has gone") child.stderr.destroy();
  // Each of these characters takes six in a line.
  const path = `/v1/buckets/files/object?key=${"%7F".repeat(1000)}`;
  let sent = 0;
  while ((await send(url, "/metrics")).text.includes("\nserac_log_dropped_lines_total 0\n")) {
    for (let i = 0; i < 100; i++, sent++) expect((await send(url, path)).status).toBe(404);
    expect(sent).toBeLessThan(20_000);
  }
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(recordsIn(join(cwd, "audit"))).toHaveLength(sent);
});
