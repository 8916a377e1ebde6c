// Other people's clients against a server that has keys.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ChunkSignatures } from "../../src/api/auth/signature.js";
import { MIB } from "../../src/base/bytes.js";
import { keyedServer } from "../api/auth/fixtures.js";
import { seededBytes } from "../api/s3/fixtures.js";
import { testFolder } from "../support/engines.js";
import { runPython } from "./support/python.js";
import { aws, rclone } from "./support/s3-tools.js";
import { sparkWith } from "./support/spark.js";

const ODD = "Ünï 100% a+b";

describe("a server with keys", () => {
  it("serves boto3, PyIceberg and DuckDB", async () => {
    const { url, key, serac, notices } = await keyedServer();
    const token = (await serac.createToken()).credentials;
    expect(await runPython("signing_clients.py", { url, apiKey: key.apiKey, key: key.credentials, token })).toEqual({
      listed: [ODD],
      presigned: "text",
      presignedByDefault: expect.stringContaining("s3v4"),
      narrowed: ["acme"],
      namespace: ["sales"],
      wrongSecret: ["SignatureDoesNotMatch", "InvalidSignatureException", "InvalidSignatureException"],
      signedNamespaces: [["sales", ODD]],
      signedProperties: {},
      refusedCatalogs: ["UnauthorizedError", "OAuthError", "UnauthorizedError"],
      duckdb: [3, 3],
    });
    expect(notices).toEqual([]);
  });

  it("serves the AWS CLI and rclone", async () => {
    const { url, key } = await keyedServer();
    const endpoint = { url, credentials: key.credentials };
    const [folder, bytes] = [testFolder(), seededBytes(9 * MIB)];
    writeFileSync(join(folder, "sent"), bytes);
    await aws(endpoint, "s3", "cp", join(folder, "sent"), `s3://docs/${ODD}`);
    await rclone(endpoint, "copyto", `serac:docs/${ODD}`, join(folder, "back"));
    expect(bytes.equals(readFileSync(join(folder, "back")))).toBe(true);
    await rclone(endpoint, "copyto", join(folder, "back"), `serac:docs/(again) ${ODD}`);
    const { stdout: link } = await rclone(endpoint, "link", "--expire", "1h", `serac:docs/(again) ${ODD}`);
    expect(bytes.equals(Buffer.from(await (await fetch(link)).arrayBuffer()))).toBe(true);
    await expect(rclone(url, "lsd", "serac:")).rejects.toThrow("InvalidAccessKeyId");
  });

  it("serves Spark by OAuth and by SigV4, and checks the chunks that Java's SDK signs", async () => {
    const { url, key } = await keyedServer();
    const checks = (["checkChunk", "checkTrailers"] as const).map((name) => vi.spyOn(ChunkSignatures.prototype, name));
    onTestFinished(() => void vi.restoreAllMocks());
    const { accessKeyId, secretAccessKey } = key.credentials;
    const catalog = { type: "rest", uri: `${url}/iceberg`, warehouse: "lake" };
    const byOAuth = sparkWith({ ...catalog, credential: `${accessKeyId}:${secretAccessKey}` });
    await byOAuth(
      "CREATE NAMESPACE sales",
      "CREATE TABLE sales.orders (id bigint)",
      "INSERT INTO sales.orders VALUES (1), (2)",
    );
    for (const check of checks) expect(check).toHaveReturned();

    const bySignature = sparkWith({
      ...catalog,
      "rest.auth.type": "sigv4",
      "rest.auth.sigv4.delegate-auth-type": "none",
      "rest.signing-name": "s3tables",
      "rest.signing-region": "us-east-1",
      "rest.access-key-id": accessKeyId,
      "rest.secret-access-key": secretAccessKey,
    });
    await bySignature(
      `CREATE NAMESPACE sales.\`${ODD}\``,
      `SHOW NAMESPACES IN sales.\`${ODD}\``,
      `DROP NAMESPACE sales.\`${ODD}\``,
    );
    expect(
      await bySignature("INSERT INTO sales.orders VALUES (3)", "SELECT sum(id) AS total FROM sales.orders"),
    ).toEqual([{ total: 6 }]);
  });
});
