import { GetObjectCommand } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { RIGHTS } from "../../../src/access/caller.js";
import { bearerOf } from "../../../src/access/credentials.js";
import { allows } from "../../../src/access/grants.js";
import { secretOfToken } from "../../../src/access/tokens.js";
import { systemClock } from "../../../src/base/clock.js";
import { unless } from "../../../src/base/errors.js";
import { systemRandom } from "../../../src/base/random.js";
import { connect, type Serac } from "../../../src/client/index.js";
import { open } from "../../../src/library/index.js";
import { testFolder } from "../../support/engines.js";
import { testClient, testServer } from "../../support/servers.js";
import { AT, expectRefusal, testS3Client } from "../s3/fixtures.js";
import { send } from "../wire.js";
import { keyedServer } from "./fixtures.js";

const ADMIN = [{ right: "admin" }] as const;
const NAME = { bucket: "shop", index: "rows" };
const forbidden = (text: string, httpStatus = 403) => ({
  code: "forbidden",
  httpStatus,
  message: expect.stringContaining(text),
});

async function fill(serac: Serac) {
  await serac.createIndex({ ...NAME, dimension: 2 });
  const tenants = ["acme", "acme", "ünï 😀"];
  await serac.upsert({
    ...NAME,
    rows: tenants.map((tenant, n) => ({ key: `k${n}`, vector: [1, n], metadata: { tenant, n } })),
  });
}

const keysSeenBy = async (serac: Serac) => (await serac.query({ ...NAME, vector: [1, 0] })).hits.map(({ key }) => key);

describe("a bearer key", () => {
  it("is needed everywhere but at the probes and the console's files", async () => {
    const { url, key } = await keyedServer();
    for (const path of ["/v1/indexes", "/v1/openapi.json", "/metrics", "/iceberg/v1/config", "/%761/indexes"]) {
      const refused = await send(url, path);
      expect([refused.status, refused.headers["www-authenticate"]], path).toEqual([401, 'Bearer realm="Serac"']);
      expect((await send(url, path, { headers: key.headers })).status, path).toBe(200);
    }
    for (const path of ["/nothing", "/docs/a.txt", "/healthz/x"])
      expect((await send(url, path)).status, path).toBe(401);
    for (const path of ["/healthz", "/readyz", "/console"]) expect((await send(url, path)).status, path).toBe(200);
    expect((await send(url, "/iceberg/v1/config")).json().error).toMatchObject({ type: "NotAuthorizedException" });
    expect((await send(url, "/ListVectorBuckets", { body: "{}", headers: key.headers })).status).toBe(200);
  });

  it("is made, listed and revoked by an admin, and the last revocation opens nothing", async () => {
    const { url, serac, key } = await keyedServer();
    const wishes = { name: "app", grants: [{ right: "read", ...NAME }], labels: [], requestsPerSecond: 500 } as const;
    const made = await serac.createKey({ ...wishes, filter: { id: 2n ** 62n + 1n }, expires: new Date("2999-01-01") });
    const app = connect(url, { apiKey: `${made.apiKey}\r\n` });
    const allowed = { labels: [], filters: [{ id: 2n ** 62n + 1n }], expires: "2999-01-01T00:00:00.000Z" };
    expect(await app.whoAmI()).toMatchObject({ keyId: made.id, keyName: "app", ...allowed });
    await expect(app.listKeys()).rejects.toMatchObject(forbidden(""));
    await expect(serac.createKey(wishes)).rejects.toMatchObject({ code: "conflict" });
    const listing = await (await fetch(`${url}/v1/keys`, { headers: key.headers })).text();
    expect(listing).toContain(made.id);
    expect(listing).not.toContain(made.credentials.secretAccessKey);

    const revoked = await serac.revokeKey({ key: "app" });
    expect(await serac.revokeKey({ key: made.id })).toEqual(revoked);
    await expect(app.whoAmI()).rejects.toMatchObject(forbidden("revoked", 401));
    await serac.revokeKey({ key: "root" });
    await expect(connect(url).listIndexes()).rejects.toMatchObject(forbidden("needs a key", 401));
  });

  it("is refused by a server without keys, where it would limit nothing", async () => {
    const [{ key }, { url }] = [await keyedServer(), await testServer()];
    await expect(connect(url, { apiKey: key.apiKey }).listIndexes()).rejects.toMatchObject(forbidden("no keys", 401));
    await expectRefusal(testS3Client(url, { credentials: key.credentials }).listBuckets(), "InvalidAccessKeyId", 403);
    await expect(connect(url).createToken()).rejects.toThrow("serac key create");
  });

  it.each([
    [{ name: "a b" }, "key name"],
    [{ grants: [{ right: "read", index: "rows" }] }, "needs its bucket"],
    [{ grants: [{ right: "read", bucket: "*" }] }, "bucket name"],
    [{ labels: ["a,b"] }, "comma"],
    [{ labels: undefined }, "undefined"],
    [{ filter: { a: { $like: 1 } } }, "filter"],
    [{ requestsPerSecond: 0.5 }, "whole number"],
    [{ expires: "2001-01-01" }, "future"],
  ] as const)("is not made of %j", async (wrong, cause) => {
    const { url, engine } = await testServer();
    await expect(connect(url).createKey({ name: "a", grants: ADMIN, ...wrong })).rejects.toThrow(cause);
    expect(engine.keys.isRequired).toBe(false);
  });

  it("makes none that is wider, faster or longer-lived than itself", async () => {
    const { url, serac } = await keyedServer();
    const keyWith = async (name: string, wishes: object) =>
      connect(url, { apiKey: (await serac.createKey({ name, grants: ADMIN, ...wishes })).apiKey });
    const limits = { requestsPerSecond: 900, expires: "2999-01-01T00:00:00.000Z" };
    const limited = await keyWith("limited", limits);
    expect(await limited.createKey({ name: "child", grants: ADMIN, requestsPerSecond: 1000 })).toMatchObject(limits);
    const narrow = [{ labels: [] }, { filter: { tenant: "acme" } }, { grants: [{ right: "admin", bucket: "docs" }] }];
    for (const [n, wishes] of narrow.entries()) {
      const maker = await keyWith(`narrow-${n}`, wishes);
      await expect(maker.createKey({ name: "b", grants: ADMIN })).rejects.toMatchObject(forbidden(""));
      await expect(maker.revokeKey({ key: "root" })).rejects.toMatchObject(forbidden(""));
    }
    const token = connect(url, { apiKey: (await serac.createToken()).apiKey });
    await expect(token.createKey({ name: "b", grants: ADMIN })).rejects.toMatchObject(forbidden("a token cannot"));
  });
});

describe("a token", () => {
  it("works as a bearer and as AWS credentials, until it expires or its key is revoked", async () => {
    let aheadMs = 0;
    const clock = { ...systemClock, now: () => Date.now() + aheadMs };
    const { url, serac, s3 } = await keyedServer({ runtime: { clock, random: systemRandom } });
    await fill(serac);
    await s3.putObject({ ...AT, Body: "text" });
    const { apiKey, credentials } = await serac.createToken({
      filter: { tenant: "acme" },
      seconds: 600,
      subject: "ann",
    });
    const user = connect(url, { apiKey });
    expect(await keysSeenBy(user)).toEqual(["k0", "k1"]);
    expect(await user.as({ subject: "bob" }).whoAmI()).toMatchObject({ keyName: "root", subject: "ann" });
    const list = () => testClient(url, { credentials }).listVectors({ vectorBucketName: "shop", indexName: "rows" });
    expect((await list()).vectors).toHaveLength(2);

    aheadMs = 601_000;
    await expect(user.whoAmI()).rejects.toMatchObject(forbidden("expired", 401));
    await expectRefusal(list(), "ExpiredTokenException", 400);
    await expectRefusal(testS3Client(url, { credentials }).getObject(AT), "ExpiredToken", 400);
    aheadMs = 0;
    await serac.revokeKey({ key: "root" });
    await expect(user.whoAmI()).rejects.toMatchObject(forbidden("revoked", 401));
  });

  it("is not given away by a URL that it presigns", async () => {
    const { url, serac } = await keyedServer();
    const { credentials } = await serac.createToken();
    const presigned = await getSignedUrl(testS3Client(url, { credentials }), new GetObjectCommand(AT));
    expect(presigned).not.toContain(credentials.secretAccessKey);
    const apiKey = new URL(presigned).searchParams.get("X-Amz-Security-Token")!;
    await expect(connect(url, { apiKey }).whoAmI()).rejects.toMatchObject({ httpStatus: 401 });
  });

  it("is never wider than its maker, however long the chain", async () => {
    const { url, serac } = await keyedServer();
    const resources = [{}, { bucket: "aaa" }, { bucket: "bbb" }, { bucket: "aaa", index: "iii" }];
    const grant = fc
      .tuple(fc.constantFrom(...RIGHTS), fc.constantFrom(...resources))
      .map(([right, on]) => ({ right, ...on }));
    const wishes = fc.record(
      {
        grants: fc.array(grant, { maxLength: 2 }),
        labels: fc.subarray(["a", "b", "c", "d"]),
        filter: fc.constantFrom({ tenant: "acme" }, { n: 1 }, { n: 2 }),
        seconds: fc.integer({ min: 600, max: 43_200 }),
        subject: fc.constantFrom("ann", "bob"),
      },
      { requiredKeys: [] },
    );
    const key = await serac.createKey({
      name: "app",
      grants: [{ right: "write", bucket: "aaa" }, { right: "read" }],
      labels: ["a", "b", "c"],
      filter: { tenant: "acme" },
    });
    const property = fc.asyncProperty(fc.array(wishes, { minLength: 2, maxLength: 3 }), async (chain) => {
      let maker = connect(url, { apiKey: key.apiKey });
      for (const wish of chain) {
        const had = await maker.whoAmI();
        const token = await maker.createToken(wish).catch(unless("forbidden"));
        expect(token !== undefined).toBe((wish.grants ?? []).every((each) => allows(had.grants, each.right, each)));
        if (!token) continue;
        maker = connect(url, { apiKey: token.apiKey });
        const has = await maker.whoAmI();
        expect(has.grants).toEqual(wish.grants ?? had.grants);
        expect(has.labels).toEqual(had.labels!.filter((label) => wish.labels?.includes(label) ?? true));
        expect(has.filters).toEqual(expect.arrayContaining([...had.filters!, ...(wish.filter ? [wish.filter] : [])]));
        expect(has.expires! <= (had.expires ?? "9")).toBe(true);
        expect(has.subject).toBe(had.subject ?? wish.subject);
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 30 });
  });

  it("that a key's holder writes by hand is bound by the key all the same", async () => {
    const { url, serac } = await keyedServer();
    const { id, credentials } = await serac.createKey({ name: "app", grants: [{ right: "read" }], labels: ["a"] });
    const whoAmI = (claims: object) => {
      const accessKeyId = `ST${"A".repeat(18)}`;
      const sessionToken = `${id}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
      const secretAccessKey = secretOfToken(credentials.secretAccessKey, accessKeyId, sessionToken);
      return connect(url, { apiKey: bearerOf({ accessKeyId, secretAccessKey, sessionToken }) }).whoAmI();
    };
    const wide = { version: 1, expiresAtMs: Date.now() + 600_000, grants: ADMIN, labels: ["a", "b"] };
    expect(await whoAmI(wide)).toMatchObject({ grants: [], labels: ["a"] });
    for (const odd of [{ version: 2 }, { expiresAtMs: 1e300 }, { labels: 1 }, { filters: [1] }, { keyId: "x" }]) {
      await expect(whoAmI({ ...wide, ...odd })).rejects.toMatchObject({ code: "invalid" });
    }
  });

  it("is what the catalog's OAuth route gives for a key, and not for another token", async () => {
    const { url, key } = await keyedServer();
    const { accessKeyId: id, secretAccessKey: secret } = key.credentials;
    const ask = async (form: Record<string, string>, headers = {}) => {
      const body = new URLSearchParams({ grant_type: "client_credentials", ...form });
      const response = await fetch(`${url}/iceberg/v1/oauth/tokens`, { method: "POST", body, headers });
      return { status: response.status, ...(await response.json()) };
    };
    const exchange = { grant_type: "urn:ietf:params:oauth:grant-type:token-exchange", subject_token: "old" };
    const granted = [
      await ask({ client_id: id, client_secret: secret }),
      await ask({ client_secret: key.apiKey }),
      await ask(exchange, { authorization: `Basic ${btoa(`${id}:${secret}`)}` }),
    ];
    for (const { access_token: apiKey } of granted)
      expect(await connect(url, { apiKey }).whoAmI()).toMatchObject({ keyId: id });
    const refused = { status: 401, error: "invalid_client" };
    expect(await ask({ client_id: id, client_secret: "x".repeat(40) })).toMatchObject(refused);
    expect(await ask(exchange, { authorization: `Bearer ${granted[0].access_token}` })).toMatchObject(refused);
    expect(await ask({ grant_type: "password" })).toMatchObject({ status: 400, error: "unsupported_grant_type" });
  });
});

describe("a view for an end user", () => {
  const embedded = async () => {
    const serac = await open({ store: testFolder(), cacheFolder: testFolder() });
    onTestFinished(() => serac.close());
    return serac;
  };

  it.each([
    ["a server with keys", async () => (await keyedServer()).serac],
    ["a server without", async () => connect((await testServer()).url)],
    ["the embedded library", embedded],
  ])("only narrows, on %s", async (_, start) => {
    const serac = await start();
    await fill(serac);
    const acme = serac.as({ filter: { tenant: "acme" }, labels: ["a", "é"], subject: "Zoë 100%" });
    expect(await keysSeenBy(acme)).toEqual(["k0", "k1"]);
    expect(await keysSeenBy(acme.as({ filter: { n: { $gt: 0 } } }))).toEqual(["k1"]);
    expect(await keysSeenBy(serac.as({ filter: { tenant: "ünï 😀" } }))).toEqual(["k2"]);
    const paged = [];
    for await (const { key } of acme.paginate("query", { ...NAME, where: "true", topK: 1 })) paged.push(key);
    expect(paged.sort()).toEqual(["k0", "k1"]);
    expect(await acme.as({ labels: ["é", "z"], subject: "bob" }).whoAmI()).toMatchObject({
      labels: ["é"],
      subject: "Zoë 100%",
    });
    expect(await serac.as({ labels: [] }).whoAmI()).toMatchObject({ labels: [] });
    await expect(acme.deleteIndex(NAME)).rejects.toMatchObject({ code: "forbidden" });
    await acme.close();
    expect(await keysSeenBy(serac)).toHaveLength(3);
    for (const user of [{ labels: undefined }, { filter: { tenant: undefined } }, { label: ["a"] }, { labels: "a" }]) {
      expect(() => serac.as(user as never)).toThrow();
    }
  });

  it("is not asked for in a URL, where it would be passed over", async () => {
    const { s3 } = await keyedServer();
    const command = new GetObjectCommand(AT);
    command.middlewareStack.add(
      (next) => (args) => (Object.assign(Object(args.request).query, { "x-serac-labels": "[]" }), next(args)),
      { step: "build" },
    );
    await expect(s3.send(command)).rejects.toThrow("by its headers");
  });

  it("is asked for by headers in AWS's protocols too, and a header that is wrong is refused", async () => {
    const { url, serac, vectors, key } = await keyedServer();
    await fill(serac);
    vectors.middlewareStack.add(
      (next) => (args) => {
        Object.assign(Object(args.request).headers, { "x-serac-filter": '{"n":  2}' });
        return next(args);
      },
      { step: "build" },
    );
    expect((await vectors.listVectors({ vectorBucketName: "shop", indexName: "rows" })).vectors).toEqual([
      { key: "k2" },
    ]);
    const wrong = [
      ["labels", ""],
      ["labels", "a,b"],
      ["labels", "null"],
      ["label", "[]"],
      ["filter", "null"],
      ["filter", "[1]"],
      ["subject", "%0A"],
    ];
    for (const [name, value] of wrong) {
      const { status } = await send(url, "/v1/whoami", { headers: { ...key.headers, [`x-serac-${name}`]: value } });
      expect(status, `${name}: ${value}`).toBe(400);
    }
  });
});
