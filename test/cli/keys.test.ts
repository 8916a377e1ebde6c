import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { describe, expect, it, onTestFinished } from "vitest";
import { keyedServer } from "../api/auth/fixtures.js";
import { startAgent } from "../mcp/agent.js";
import { testCertificate } from "../support/certificates.js";
import { testFolder } from "../support/engines.js";
import { runSerac, serveSerac } from "./run-serac.js";

const variablesIn = (text: string) =>
  Object.fromEntries(
    text
      .trim()
      .split("\n")
      .map((line) => line.split("=")),
  );

function canConnect(url: string, ca: string) {
  return new Promise<boolean>((resolve) => {
    const socket = connectTls(
      { host: "127.0.0.1", port: Number(new URL(url).port), ca },
      () => (socket.end(), resolve(true)),
    );
    socket.on("error", () => resolve(false));
  });
}

describe("serac key", () => {
  it("makes the first key on the store and the others through a server, over TLS, and logs no secret", async () => {
    const cwd = testFolder();
    const { certFile, keyFile } = testCertificate(cwd);
    writeFileSync(join(cwd, "master"), `${"m".repeat(44)}\r\n`);
    const settings = { SERAC_CACHE_FOLDER: "cache", SERAC_MASTER_KEY_FILE: "master", SERAC_AUDIT_LOG: "audit.jsonl" };
    const first = await runSerac(["key", "create", "root", "--grant", "admin"], { cwd, env: settings });
    const { SERAC_API_KEY, AWS_ACCESS_KEY_ID: rootId, AWS_SECRET_ACCESS_KEY: secret } = variablesIn(first.stdout);
    expect(SERAC_API_KEY).toBe(`serac_${rootId}_${secret}`);

    const server = await serveSerac({
      cwd,
      env: { ...settings, SERAC_TLS_CERT: certFile, SERAC_TLS_KEY: keyFile, SERAC_LOG_LEVEL: "debug" },
    });
    const remote = { SERAC_ENDPOINT: server.url, NODE_EXTRA_CA_CERTS: certFile };
    const asRoot = (...args: string[]) => runSerac(["key", ...args], { cwd, env: { ...remote, SERAC_API_KEY } });
    expect(await runSerac(["key", "list"], { cwd, env: remote })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("set SERAC_API_KEY"),
    });
    const flags = [
      "--grant",
      "read:demo/docs",
      "--grant",
      "write:files",
      "--no-labels",
      "--filter",
      '{"a":1}',
      "--rate",
      "5",
      "--expires",
      "2d",
    ];
    const app = JSON.parse((await asRoot("create", "app", ...flags, "--json")).stdout);
    expect(app).toMatchObject({
      labels: [],
      filters: [{ a: 1 }],
      requestsPerSecond: 5,
      sealed: true,
      expires: expect.any(String),
    });
    expect((await asRoot("revoke", app.apiKey)).stdout).toContain(`app (${app.id}) is revoked`);
    expect((await asRoot("list", "--all")).stdout).toMatch(
      /root .* active +admin\napp .* revoked +read:demo\/docs, write:files; nothing with a label/,
    );

    const { cert } = testCertificate(cwd);
    expect(await canConnect(server.url, cert)).toBe(false);
    void server.stop("SIGHUP");
    await expect.poll(() => canConnect(server.url, cert), { timeout: 60_000 }).toBe(true);
    expect(await server.stop("SIGTERM")).toBe(0);

    const audit = readFileSync(join(cwd, "audit.jsonl"), "utf8");
    expect(audit.split("\n").filter((line) => line.includes(app.id))).toHaveLength(2);
    const kept = audit + (await server.stderr) + readFileSync(join(cwd, "serac-data/access/keys.json"), "utf8");
    expect(kept).toContain(rootId);
    for (const each of [secret, app.credentials.secretAccessKey]) expect(kept).not.toContain(each);
  });

  it.each([
    [["key", "create", "a", "--grant", "owner"], "read, write or admin"],
    [["key", "create", "a", "--grant", "read", "--labels", ""], "--no-labels"],
    [["key", "create", "a", "--grant", "read", "--labels", "hr", "--no-labels"], "not both"],
    [["key", "create", "a b", "--grant", "read"], "key name"],
    [["serve", "--port", "0", "--host", "0.0.0.0"], "serac key create"],
    [["serve", "--port", "0", "--tls-cert", "cert.pem"], "--tls-key"],
  ])("refuses %j, and makes nothing", async (args, cause) => {
    const cwd = testFolder();
    const { code, stderr } = await runSerac(args, { cwd, env: { SERAC_CACHE_FOLDER: "cache" } });
    expect([code === 0, stderr]).toEqual([false, expect.stringContaining(cause)]);
    expect(readdirSync(cwd)).toEqual([]);
  });
});

it("serac mcp shows its agent only what both its key and its flags allow", async () => {
  const { url, serac } = await keyedServer();
  const name = { bucket: "shop", index: "rows" };
  await serac.createIndex({ ...name, dimension: 1 });
  await serac.upsert({ ...name, rows: [1, 2, 3, 4].map((n) => ({ key: `k${n}`, vector: [n], metadata: { n } })) });
  const { apiKey } = await serac.createToken({ filter: { n: { $gt: 1 } } });
  const agent = await startAgent(["--endpoint", url, "--filter", '{"n": {"$lt": 4}}'], undefined, {
    SERAC_API_KEY: apiKey,
  });
  onTestFinished(() => agent.client.close());
  expect(await agent.call("describe", { index: "shop/rows" })).toMatchObject({ rows: 2 });
});
