import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { testServer } from "../support/servers.js";

it("serves one page at every address of the console, which may run its own script and nothing else", async () => {
  const { url } = await testServer();
  const response = await fetch(`${url}/console`);
  const page = await response.text();
  expect(await (await fetch(`${url}/console/indexes/a/b/ask?q=1`)).text()).toBe(page);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-cache",
    "x-content-type-options": "nosniff",
  });

  const assets = await Promise.all(
    Array.from(page.matchAll(/(?:src|href)="([^"]*)"/g), ([, path]) => fetch(url + path)),
  );
  expect(assets.map(({ headers }) => headers.get("content-type"))).toEqual([
    "image/svg+xml",
    "text/css; charset=utf-8",
    "text/javascript; charset=utf-8",
  ]);
  for (const { headers } of assets) expect(headers.get("cache-control")).toContain("immutable");

  const hash = createHash("sha256")
    .update(await assets[2].text())
    .digest("base64");
  expect(response.headers.get("content-security-policy")?.split("; ")).toEqual(
    expect.arrayContaining(["default-src 'none'", `script-src 'sha256-${hash}'`, "frame-ancestors 'none'"]),
  );
});

it.each(["old.js", "..%2F..%2Fcli%2Fmain.js"])("has no asset %s", async (name) => {
  const { url } = await testServer();
  const response = await fetch(`${url}/console/assets/${name}`);
  expect([response.status, response.headers.get("cache-control")]).toEqual([404, null]);
});
