import { text } from "node:stream/consumers";
import { expect, it } from "vitest";
import { chatServer } from "../support/chat-server.js";
import { testKey } from "../support/keys.js";
import { button, consoleBrowser, eventually, link, serverWithBucket, submit, textsOf } from "./support/console-page.js";

const openPage = consoleBrowser();

it("asks for a key, keeps only a token, downloads and streams with it, and ends with it", async () => {
  const { url, engine, serac } = await serverWithBucket((await chatServer("The pool was full [1].")).url);
  await serac.putObject({ bucket: "docs", key: "notes/pool.txt", body: "The pool was full." });
  await serac.bucketStatus({ bucket: "docs", wait: 60 });
  const key = await testKey(engine, { name: "ann", grants: [{ right: "read" }], labels: ["staff"] });

  const page = await openPage(url, "/buckets/docs");
  const [field, heading] = [page.getByLabel("Key", { exact: true }), page.getByRole("heading", { level: 1 })];
  await submit(field, key.apiKey.replace(/.{8}$/, "mistyped"));
  await textsOf(page.getByRole("alert")).toEqual([expect.stringContaining("is wrong")]);
  await submit(field, key.apiKey);
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "notes/pool.txt").click()]);
  expect([download.suggestedFilename(), await text(await download.createReadStream())]).toEqual([
    "pool.txt",
    "The pool was full.",
  ]);
  const stored = await page.evaluate(() => JSON.stringify(localStorage));
  expect(stored).toContain("serac_ST");
  expect(stored).not.toContain(key.credentials.secretAccessKey);

  await link(page, "Overview").click();
  await page.getByRole("region", { name: "Indexes" }).waitFor();
  await page.goto(`${url}/console/indexes/search/docs/ask`);
  await submit(page.getByRole("textbox").first(), "The pool was full.");
  await eventually(() => page.locator("main").textContent()).toMatch(/The pool was full \[?1/);

  await button(page, "Sign out").click();
  await submit(field, key.apiKey);
  await button(page, "Sign out").waitFor();
  await engine.keys.revoke(key.id);
  await link(page.getByRole("banner"), "Buckets").click();
  await field.waitFor();
  expect([await heading.textContent(), await page.evaluate(() => localStorage.length)]).toEqual(["Sign in", 0]);
});
