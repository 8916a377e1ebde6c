// Whatever users have stored stays text in the console, and stays out of its origin.
import { GetObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { refuse } from "../../src/base/errors.js";
import { chatServer } from "../support/chat-server.js";
import { button, consoleBrowser, link, serverWithBucket, submit, textbox, textsOf } from "./support/console-page.js";

const open = consoleBrowser();

const MARKUP = `"'><img src=x onerror=alert(1)><script>alert(2)</script>`;
const KEY = `javascript:alert(3)//../a?b=1&key=c#%41 ${MARKUP}.txt`;
const LONG_WORD = "w".repeat(120);
const BUCKET = { bucket: "docs" };
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** The markup is shown within `selector`, has made no element and no foreign link, and the page fits its window. */
async function expectAsText(page: Page, selector: string, text = MARKUP) {
  await page.locator(selector).filter({ hasText: text }).first().waitFor();
  const found = await page.evaluate(() => ({
    elements: document.querySelectorAll("main :is(img, script, iframe)").length,
    links: Array.from(document.links, (each) => each.getAttribute("href")!).filter(
      (href) => !/^\/(console|v1)\b[^<>"\s]*$/.test(href),
    ),
    width: document.documentElement.scrollWidth,
  }));
  expect(found).toEqual({ elements: 0, links: [], width: PHONE.viewport.width });
}

it("shows markup in keys, tags, names, passages, errors and answers as text, within a phone's width", async () => {
  const chat = await chatServer(`${MARKUP} ![](http://127.0.0.1:1/x) [x](javascript:alert(4)) ${LONG_WORD} [1].`);
  const { url, serac, embedder } = await serverWithBucket(chat.url);
  embedder.before = (texts) => texts.includes("refused") && refuse(`no ${MARKUP}`);
  await serac.putObject({ ...BUCKET, key: LONG_WORD, body: "refused" });
  await serac.bucketStatus({ ...BUCKET, wait: 300 });
  const body = `${MARKUP} ${LONG_WORD}`;
  await serac.putObject({ ...BUCKET, key: KEY, body, tags: { [`t${MARKUP}`]: `v${MARKUP}` } });
  await serac.putObject({ ...BUCKET, key: "twin", body: "Twin", tags: { [`t${MARKUP}`]: `v${MARKUP}` } });
  await serac.bucketStatus({ ...BUCKET, wait: 300 });

  const page = await open(url, "/buckets/docs", PHONE);
  await expectAsText(page, "td a", KEY);
  await expectAsText(page, ".file-state");
  expect(await (await fetch(url + (await link(page, KEY).getAttribute("href")))).text()).toBe(body);

  await link(page, "Search").click();
  await expectAsText(page, ".excerpt");
  await expectAsText(page, ".chips dt");
  await textbox(page, "Filter").click();
  await expectAsText(page, "[role=option]", MARKUP.slice(1));
  await page.keyboard.press("Escape");
  await page.getByRole("heading", { name: "Facets" }).click();
  await page
    .getByRole("group", { name: `t${MARKUP}` })
    .getByRole("button")
    .click();
  await page.getByText("Of 2 rows under the filter").waitFor();
  await submit(textbox(page, "Filter"), "<img src=x onerror=a>");
  await expectAsText(page, "[role=alert]", "<img src=x onerror=a>");
  await page.goBack();
  await link(page, KEY).click();
  await expectAsText(page, ".source-text mark");
  await page.getByText("All fields").click();
  await expectAsText(page, "dd", `v${MARKUP}`);
  await link(page, "Details").click();
  await expectAsText(page, "td code");

  await link(page, "Ask").click();
  await submit(textbox(page, "Question"), body);
  await button(page, "Stop").waitFor({ state: "detached" });
  for (const selector of ["h2", ".answer", ".passage .excerpt"]) await expectAsText(page, selector);

  const table = { bucket: "lake", table: "shop.notes" };
  await serac.createTable({ ...table, columns: [{ name: MARKUP, type: "string", doc: body }] });
  await serac.appendRows({ ...table, rows: [{ [MARKUP]: body }] });
  const views = {
    "": "shop.notes",
    "/storage": "vectors",
    "/indexes/search/docs/snapshots": "Tag a snapshot",
    "/tables/lake/shop.notes": MARKUP,
    "/tables/lake/shop.notes/columns": MARKUP,
    "/tables/lake/shop.notes/history": "append",
    [`/buckets/${encodeURIComponent(MARKUP)}`]: MARKUP,
  };
  for (const [path, text] of Object.entries(views)) {
    await page.goto(`${url}/console${path}`);
    await expectAsText(page, "main", text);
  }
});

it("lets no stored page, picture or script run in the console's origin, by its link or by a presigned URL", async () => {
  const { url, serac } = await serverWithBucket();
  const script = "localStorage.ran = 1";
  const objects = [
    { key: "page.html", contentType: "text/html", body: `<p>Hello</p><script>${script}</script>` },
    {
      key: "picture.svg",
      contentType: "image/svg+xml",
      body: `<svg xmlns="http://www.w3.org/2000/svg"><script>${script}</script></svg>`,
    },
    { key: "code.js", contentType: "text/javascript", body: script },
  ];
  for (const object of objects) await serac.putObject({ ...BUCKET, ...object });
  const s3 = new S3Client({ endpoint: url, forcePathStyle: true });
  const presigned = (Key: string) => getSignedUrl(s3, new GetObjectCommand({ Bucket: "docs", Key }));
  const page = await open(url, "/buckets/docs");

  for (const { key } of objects.slice(0, 2)) {
    const [tab] = await Promise.all([page.context().waitForEvent("page"), link(page, key).click()]);
    await textsOf(tab.locator("pre")).toEqual([expect.stringContaining(script)]);
    expect(await tab.evaluate(() => [origin, opener])).toEqual(["null", null]);
    await tab.goto(await presigned(key));
    expect(await tab.evaluate(() => [origin, document.querySelectorAll("script").length])).toEqual(["null", 1]);
    await tab.close();
  }

  // Were there ever a way to add markup to the page, the browser would still refuse it.
  const other = await page.context().newPage();
  await other.goto(`${url}/console`);
  await expect(other.evaluate((markup) => (document.body.innerHTML = markup), MARKUP)).rejects.toThrow("TrustedHTML");
  await expect(other.addScriptTag({ url: await presigned("code.js") })).rejects.toThrow();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});
