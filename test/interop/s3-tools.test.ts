import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { Bucket, seededBytes, serverWithBucket } from "../api/s3/fixtures.js";
import { testFolder } from "../support/engines.js";
import { runPython } from "./support/python.js";
import { aws, rclone } from "./support/s3-tools.js";

const LARGE = "large +%é.bin";
const FILES = {
  "a b.txt": "space",
  "a+b.txt": "plus",
  "100% & <more>.txt": "percent",
  "a%20b.txt": "escape",
  "naïve/日本語 😀.md": "unicode",
  empty: "",
  // Past the size at which the tools upload and copy in parts.
  [LARGE]: seededBytes(11 * MIB),
};
const NAMES = Object.keys(FILES).sort();
const LONG_AGO = new Date("2020-01-01T00:00:00Z");

function writeFiles(files: Record<string, string | Buffer>, folder = testFolder()) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, LONG_AGO, LONG_AGO);
  }
  return folder;
}

function hashesIn(folder: string) {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const hashOf = (name: string) =>
    createHash("sha256")
      .update(readFileSync(join(folder, name)))
      .digest("hex");
  return new Map(names.filter((name) => statSync(join(folder, name)).isFile()).map((name) => [name, hashOf(name)]));
}

describe("the AWS CLI", () => {
  test("sync sends a tree, then nothing, then only the changes, and brings it back whole", async () => {
    const { url, s3, keys, notices } = await serverWithBucket({ store: testFolder() });
    const folder = writeFiles(FILES);
    const sync = async (from: string, to: string) =>
      (await aws(url, "s3", "sync", "--delete", "--no-progress", from, to)).stdout.split("\n").filter(Boolean);
    expect(await sync(folder, "s3://docs")).toHaveLength(NAMES.length);
    expect(await keys()).toEqual(NAMES);
    expect(await s3.headObject({ Bucket, Key: LARGE, ChecksumMode: "ENABLED" })).toMatchObject({
      ETag: expect.stringMatching(/-2"$/),
      ChecksumCRC64NVME: expect.any(String),
    });
    expect(await sync(folder, "s3://docs")).toEqual([]);

    writeFiles({ "a+b.txt": "edited" }, folder);
    rmSync(join(folder, "a b.txt"));
    expect(await sync(folder, "s3://docs")).toHaveLength(2);
    const back = testFolder();
    await sync("s3://docs", back);
    expect(hashesIn(back)).toEqual(hashesIn(folder));
    expect(notices).toEqual([]);
  });

  test("mb, cp, mv, ls, presign, rm and rb work", async () => {
    const { url, s3, keys } = await serverWithBucket();
    const folder = writeFiles(FILES);
    await aws(url, "s3", "mb", "s3://inbox");
    await aws(url, "s3", "cp", "--recursive", "--metadata", "by=ann", folder, "s3://inbox");
    const TagSet = [{ Key: "team", Value: "a b" }];
    await s3.putObjectTagging({ Bucket: "inbox", Key: LARGE, Tagging: { TagSet } });
    await aws(url, "s3", "mv", "--recursive", "s3://inbox", "s3://docs/in +/");
    const moved = { Bucket, Key: `in +/${LARGE}` };
    expect((await s3.headObject(moved)).Metadata).toEqual({ by: "ann" });
    expect((await s3.getObjectTagging(moved)).TagSet).toEqual(TagSet);

    const { stdout: listing } = await aws(url, "s3", "ls", "--page-size", "2", "s3://docs/in +/");
    for (const name of NAMES) expect(listing).toContain(name.replace(/\/.*/, "/"));
    const { stdout: link } = await aws(url, "s3", "presign", `s3://docs/${moved.Key}`);
    expect(FILES[LARGE].equals(Buffer.from(await (await fetch(link.trim())).arrayBuffer()))).toBe(true);
    await aws(url, "s3", "rm", "--recursive", "s3://docs");
    expect(await keys()).toEqual([]);
    await aws(url, "s3", "rb", "s3://inbox");
    await expect(aws(url, "s3", "cp", join(folder, "a b.txt"), "s3://inbox")).rejects.toThrow("NoSuchBucket");
  });
});

describe.each([
  ["its defaults", []],
  ["what it would ask of AWS", ["--s3-list-version=2", "--s3-list-url-encode=true", "--s3-use-multipart-etag=true"]],
])("rclone, with %s", (_, dialect) => {
  test("sync, check, copyto and a server-side move work, and a second sync transfers nothing", async () => {
    const { url, keys, textOf, notices } = await serverWithBucket({ store: testFolder() });
    const options = ["-v", "--retries=1", "--low-level-retries=1", ...dialect, "--s3-list-chunk=2"];
    const inParts = ["--s3-upload-cutoff=6M", "--s3-copy-cutoff=6M"];
    const run = async (...args: string[]) => (await rclone(url, ...options, ...inParts, ...args)).stderr;
    const folder = writeFiles(FILES);
    await run("sync", folder, "serac:docs");
    expect(await keys()).toEqual(NAMES);
    expect(await run("sync", folder, "serac:docs")).toContain("There was nothing to transfer");

    writeFiles({ "a+b.txt": "edited" }, folder);
    rmSync(join(folder, "a b.txt"));
    utimesSync(join(folder, "a%20b.txt"), new Date(), new Date());
    expect(await run("sync", folder, "serac:docs")).toContain("a%20b.txt: Updated modification time");
    expect(await run("check", folder, "serac:docs")).toContain("0 differences found");

    await run("copyto", join(folder, "a+b.txt"), "serac:docs/c +%é");
    expect(await textOf("c +%é")).toBe("edited");
    await run("deletefile", "serac:docs/c +%é");
    expect(await run("move", "serac:docs", "serac:moved/in +")).toContain(`${LARGE}: Copied (server-side copy)`);
    expect(await keys()).toEqual([]);
    const back = testFolder();
    await run("copy", "serac:moved/in +", back);
    expect(hashesIn(back)).toEqual(hashesIn(folder));
    await run("purge", "serac:moved");
    expect(notices).toEqual([]);
  });
});

test("boto3's presigned URLs work until they expire, in either version of the signature", async () => {
  const { url, s3 } = await serverWithBucket();
  const at = { Bucket, Key: "a b+c%é" };
  const calls = [undefined, "s3v4"].flatMap((version) => [
    { version, method: "put_object", params: { ...at, ContentType: "text/csv", Metadata: { by: "ann" } } },
    { version, method: "get_object", params: { ...at, ResponseContentLanguage: "de" } },
    { version, method: "get_object", params: at, expiresIn: 0 },
  ]);
  const urls = await runPython<string[]>("s3_presign.py", { endpoint: url, calls });
  expect([urls[0], urls[3]]).toEqual([expect.stringMatching("AWSAccessKeyId"), expect.stringMatching("X-Amz-Cred")]);
  for (const [put, get, expired] of [urls.slice(0, 3), urls.slice(3)]) {
    await fetch(put, { method: "PUT", body: put, headers: { "content-type": "text/csv", "x-amz-meta-by": "ann" } });
    expect(await s3.headObject(at)).toMatchObject({ ContentType: "text/csv", Metadata: { by: "ann" } });
    const got = await fetch(get);
    expect([got.headers.get("content-language"), await got.text()]).toEqual(["de", put]);
    expect(await (await fetch(expired)).text()).toContain("Request has expired");
  }
});
