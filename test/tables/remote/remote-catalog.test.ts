import { S3Tables } from "@aws-sdk/client-s3tables";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { systemClock } from "../../../src/base/clock.js";
import { SeracError } from "../../../src/base/errors.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import type { CatalogDefinition } from "../../../src/tables/remote/definition.js";
import { send } from "../../../src/tables/remote/http.js";
import { RemoteCatalog } from "../../../src/tables/remote/remote-catalog.js";
import { type Answer, mockServer, type Seen, tableMetadata } from "./mock-catalog.js";

const ORDERS = { namespace: ["sales"], name: "orders" };
const FILE = "s3://lake/orders/data/a.parquet";
const SECRET = "hunter2-do-not-show";
const CONFIG = { body: { defaults: {}, overrides: {} } };

function tableReply(more: object = {}, headers?: Record<string, string>): Answer {
  const metadata = tableMetadata("s3://lake/orders", 9007199254740993n);
  return { headers, body: { "metadata-location": "s3://lake/orders/metadata/1.metadata.json", metadata, ...more } };
}

const keys = (id: string): object => ({ "s3.access-key-id": id, "s3.secret-access-key": SECRET });
const keyOf = ({ headers }: Seen): string | undefined => /Credential=([^/]*)/.exec(headers.authorization ?? "")?.[1];

/** `answer` sees every request but that for the configuration. Time passes only by `time.ms`. */
async function connect(
  answer: (request: Seen) => Answer,
  settings: (url: string) => Partial<CatalogDefinition> = () => ({}),
  config: Answer = CONFIG,
) {
  const { url, seen } = await mockServer((request) => (request.url.includes("/v1/config") ? config : answer(request)));
  const time = { ms: Date.now(), sleeps: [] as number[] };
  const clock = { ...systemClock, now: () => time.ms, sleep: async (ms: number) => void time.sleeps.push(ms) };
  const definition: CatalogDefinition = {
    name: "other",
    url,
    auth: { kind: "none" },
    s3: {},
    timeoutMs: 60_000,
    ...settings(url),
  };
  const store = new MemoryStore();
  const catalog = new RemoteCatalog(definition, storeFiles(store), { clock, random: () => 0 });
  onTestFinished(() => catalog.close());
  return { catalog, url, seen, time, store };
}

async function failureOf(work: Promise<unknown>): Promise<SeracError> {
  const error = await work.then(
    () => undefined,
    (error: unknown) => error,
  );
  if (!(error instanceof SeracError)) throw new Error(`expected a SeracError, and got ${String(error)}`);
  expect(error.message).not.toContain(SECRET);
  return error;
}

describe("loading a table", () => {
  it("follows the configuration's prefix and separator, but never its uri", async () => {
    const elsewhere = await mockServer(() => CONFIG);
    const overrides = { prefix: "catalogs/arn%3Aa", "namespace-separator": "%2E", uri: elsewhere.url };
    const config = { body: { defaults: { prefix: "ignored" }, overrides } };
    const { catalog, seen } = await connect(
      () => tableReply(),
      () => ({ warehouse: "a b&c", prefix: "mine" }),
      config,
    );
    const { metadata } = await catalog.open({ namespace: ["a", "b/c"], name: "é?#" });
    await catalog.open(ORDERS);
    expect(metadata["current-snapshot-id"]).toBe(9007199254740993n);
    expect(seen.map(({ url }) => url)).toEqual([
      "/v1/config?warehouse=a%20b%26c",
      "/v1/catalogs/arn%3Aa/namespaces/a%2Eb%2Fc/tables/%C3%A9%3F%23",
      "/v1/catalogs/arn%3Aa/namespaces/sales/tables/orders",
    ]);
    expect(elsewhere.seen).toEqual([]);
  });

  it("refuses a name that would lead to another route", async () => {
    const { catalog, seen } = await connect(() => tableReply());
    expect((await failureOf(catalog.open({ namespace: [".."], name: "x" }))).code).toBe("invalid");
    expect(seen).toHaveLength(1);
  });

  it("polls with the ETag, and sees a new version", async () => {
    let etag = '"1"';
    const { catalog, seen } = await connect(({ headers }) =>
      headers["if-none-match"] === etag ? { status: 304 } : tableReply({}, { etag }),
    );
    const first = await catalog.open(ORDERS);
    expect((await catalog.open(ORDERS)).metadata).toBe(first.metadata);
    etag = '"2"';
    expect((await catalog.open(ORDERS)).metadata).not.toBe(first.metadata);
    expect(seen.slice(1).map(({ headers }) => headers["if-none-match"])).toEqual([undefined, '"1"', '"1"']);
  });

  it("tries again while the catalog is busy, when it asks", async () => {
    const answers = [{ status: 503 }, { status: 429, headers: { "retry-after": "2" } }, tableReply()];
    const { catalog, time } = await connect(() => answers.shift());
    await catalog.open(ORDERS);
    expect(time.sleeps).toEqual([0, 2000]);
  });

  const echo = (type: string): object => ({ error: { type, message: `bad token ${SECRET}` } });
  it.each<[Answer, string, string]>([
    [
      { status: 404, body: echo("NoSuchTableException") },
      "not_found",
      'no table "sales.orders" (HTTP 404 NoSuchTableException)',
    ],
    [{ status: 401, body: echo(SECRET) }, "unavailable", "(HTTP 401): it does not accept this node's credentials"],
    [{ status: 403 }, "unavailable", "may not read it"],
    [{ status: 500, body: SECRET }, "unavailable", "busy or failing"],
    [{ status: 302, headers: { location: "/elsewhere" } }, "unavailable", "it redirects"],
    [{ body: `<html>${SECRET}` }, "unavailable", "no JSON object"],
    [{ body: { config: keys("a") } }, "unavailable", 'no valid "metadata"'],
    [tableReply({ metadata: { "format-version": 9 } }), "unsupported", "format version 9"],
    [tableReply({ config: { "scan-planning-mode": "server" } }), "unsupported", "server-side scan planning"],
  ])("names the cause of a failure, and no secret (%#)", async (answer, code, message) => {
    const { catalog, seen } = await connect(
      () => answer,
      () => ({ auth: { kind: "bearer", token: SECRET } }),
    );
    expect(await failureOf(catalog.open(ORDERS))).toMatchObject({ code, message: expect.stringContaining(message) });
    expect(seen.at(-1)).toMatchObject({
      url: "/v1/namespaces/sales/tables/orders",
      headers: { authorization: `Bearer ${SECRET}` },
    });
  });

  it("gives up on a catalog that stays silent, and on a reply that is too long", async () => {
    const { url } = await mockServer((request) => (request.url === "/long" ? { body: "x".repeat(2000) } : undefined));
    const peer = {
      label: "it",
      runtime: { clock: systemClock, random: () => 0 },
      signal: new AbortController().signal,
    };
    const get = (path: string, timeoutMs: number) =>
      send({ ...peer, timeoutMs }, { url: url + path, headers: {}, maxBytes: 1000 });
    await expect(get("/silent", 20)).rejects.toThrow("did not answer within 0.02 s");
    await expect(get("/long", 60_000)).rejects.toThrow("a reply of more than 1000 bytes");
  });

  it("stops waiting when the node closes", async () => {
    const { catalog, seen } = await connect(() => undefined);
    const opening = failureOf(catalog.open(ORDERS));
    await vi.waitUntil(() => seen.length === 2, { timeout: 30_000 });
    await catalog.close();
    expect((await opening).message).toContain("this node is stopping");
  });
});

describe("proving who asks", () => {
  const oauth2 = (url: string): Partial<CatalogDefinition> => ({
    auth: { kind: "oauth2", tokenUrl: `${url}/token`, clientId: "serac", clientSecret: SECRET, scope: "a b" },
  });

  it("shares one OAuth2 token, and gets another when it is old or turned down", async () => {
    let issued = 0;
    let revoked = 0;
    const { catalog, seen, time } = await connect(({ url, headers }) => {
      if (url === "/token") return { body: { access_token: `t${++issued}`, expires_in: 100 } };
      return headers.authorization === `Bearer t${issued}` && issued !== revoked ? tableReply() : { status: 419 };
    }, oauth2);
    await Promise.all([catalog.open(ORDERS), catalog.open(ORDERS)]);
    expect(issued).toBe(1);
    expect(seen[0].body).toBe(`grant_type=client_credentials&client_id=serac&client_secret=${SECRET}&scope=a+b`);
    time.ms += 95_000;
    await catalog.open(ORDERS);
    expect((revoked = issued)).toBe(2);
    await catalog.open(ORDERS);
    expect(issued).toBe(3);
  });

  it("says that the client was refused", async () => {
    const body = { error: "invalid_client", error_description: SECRET };
    const { catalog } = await connect(() => ({ status: 401, body }), oauth2);
    expect((await failureOf(catalog.open(ORDERS))).message).toContain("gave no token (HTTP 401 invalid_client)");
  });

  it("signs as the AWS SDK does", async () => {
    const credentials = { accessKeyId: "test", secretAccessKey: "testtest", sessionToken: "session" };
    vi.stubEnv("AWS_ACCESS_KEY_ID", "test")
      .stubEnv("AWS_SECRET_ACCESS_KEY", "testtest")
      .stubEnv("AWS_SESSION_TOKEN", "session");
    vi.stubEnv("AWS_PROFILE", undefined).stubEnv("AWS_EC2_METADATA_DISABLED", "true");
    onTestFinished(() => void vi.unstubAllEnvs());
    const warehouse = "arn:aws:s3tables:eu-west-1:1:bucket/b (1)";
    const auth = { kind: "sigv4", service: "s3tables", region: "eu-west-1" } as const;
    const config = { body: { overrides: { prefix: encodeURIComponent(warehouse) } } };
    const { catalog, url, seen, time } = await connect(
      () => tableReply(),
      () => ({ auth, warehouse }),
      config,
    );
    await catalog.open({ namespace: ["a", "b"], name: "é" });

    const signer = await new S3Tables({ region: auth.region, endpoint: url, credentials }).config.signer();
    expect(seen).toHaveLength(2);
    for (const request of seen) {
      const { pathname: path, searchParams, hostname, host } = new URL(request.url, url);
      const unsigned = {
        method: "GET",
        protocol: "http:",
        hostname,
        path,
        query: Object.fromEntries(searchParams),
        headers: { host },
      };
      const signed = await signer.sign(unsigned, { signingDate: new Date(time.ms) });
      expect(request.headers.authorization).toBe(signed.headers.authorization);
    }
  });
});

describe("reading a table's files", () => {
  const mockS3 = () => mockServer(() => ({ body: "rows", headers: { etag: '"e"' } }));

  it("uses the vended credentials with the longest prefix, at the endpoint that the catalog names", async () => {
    const s3 = await mockS3();
    const vended = [
      { prefix: "s3://lake/", config: keys("wide") },
      { prefix: "s3a://lake/orders", config: { ...keys("narrow"), "s3.session-token": "session" } },
    ];
    const config = { ...keys("plain"), "s3.endpoint": s3.url, "client.region": "eu-north-1" };
    const { catalog, seen } = await connect(() => tableReply({ config, "storage-credentials": vended }));
    const { files } = await catalog.open(ORDERS);
    for (const path of [FILE, "s3://lake/other/b", "s3://pond/c"])
      expect(String(Buffer.from(await files.read(path)))).toBe("rows");
    expect(seen[1].headers["x-iceberg-access-delegation"]).toBe("vended-credentials");
    expect(s3.seen.map(keyOf)).toEqual(["narrow", "wide", "plain"]);
    expect(s3.seen.map(({ headers }) => headers["x-amz-security-token"])).toEqual(["session", undefined, undefined]);
    expect(s3.seen[0].headers.authorization).toContain("/eu-north-1/s3/");
    expect(() => files.delete(FILE)).toThrow("only reads");
  });

  it("gets new credentials during a long read, although the table is unchanged", async () => {
    const s3 = await mockS3();
    let loads = 0;
    const { catalog, time } = await connect(({ headers }) => {
      const config = {
        ...keys(`k${++loads}`),
        "s3.endpoint": s3.url,
        "s3.session-token-expires-at-ms": time.ms + 600_000,
      };
      return headers["if-none-match"] ? { status: 304 } : tableReply({ config }, { etag: '"1"' });
    });
    const { files } = await catalog.open(ORDERS);
    await files.read(FILE);
    time.ms += 400_000;
    await Promise.all([files.read(FILE), files.read(FILE)]);
    expect(s3.seen.map(keyOf)).toEqual(["k1", "k2", "k2"]);
  });

  it("sends nothing to an endpoint that comes without credentials, and reads only what is allowed", async () => {
    const s3 = await mockS3();
    const { catalog, store } = await connect(() => tableReply({ config: { "s3.endpoint": s3.url } }));
    await store.put("a", Buffer.from("allowed"));
    const { files } = await catalog.open(ORDERS);
    expect(String(Buffer.from(await files.read(`${store.url}/a`)))).toBe("allowed");
    for (const path of [FILE, import.meta.url]) {
      expect((await failureOf(files.read(path))).message).toMatch(/gives no S3 credentials.*is outside/);
    }
    expect(s3.seen).toEqual([]);
  });

  it("sends the operator's keys only to the operator's endpoint", async () => {
    const [own, named] = [await mockS3(), await mockS3()];
    const s3 = { endpoint: own.url, credentials: { accessKeyId: "operator", secretAccessKey: SECRET } };
    const { catalog } = await connect(
      () => tableReply({ config: { ...keys("k"), "s3.endpoint": named.url } }),
      () => ({ s3 }),
    );
    await (await catalog.open(ORDERS)).files.read(FILE);
    expect([own.seen.map(keyOf), named.seen]).toEqual([["operator"], []]);
  });

  it("refuses a plain HTTP endpoint on another host than the catalog's", async () => {
    const s3 = await mockS3();
    const config = { ...keys("k"), "s3.endpoint": s3.url.replace("127.0.0.1", "localhost") };
    const { catalog } = await connect(() => tableReply({ config }));
    const { files } = await catalog.open(ORDERS);
    expect((await failureOf(files.read(FILE))).message).toContain("neither HTTPS nor on the catalog's host");
    expect(s3.seen).toEqual([]);
  });
});
