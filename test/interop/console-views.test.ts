import type { Page } from "playwright-core";
import { describe, expect, it, onTestFinished } from "vitest";
import { refuse } from "../../src/base/errors.js";
import type { Serac } from "../../src/client/index.js";
import { type ChatCall, chatServer } from "../support/chat-server.js";
import {
  button,
  consoleBrowser,
  eventually,
  holdRequests,
  link,
  serverWithBucket,
  standInServer,
  submit,
  textbox,
  textsOf,
} from "./support/console-page.js";
import { incidentRows } from "./support/incidents.js";

const open = consoleBrowser();

const INCIDENTS = { bucket: "demo", index: "incidents" };
const textFile = (name: string, text: string) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
const choose = (page: Page, files: ReturnType<typeof textFile>[]) =>
  page.locator("input[type=file]").first().setInputFiles(files);
const rowsOf = (page: Page, table: string) => page.getByRole("group", { name: table, exact: true }).locator("tbody tr");
const containing = (...texts: string[]) => texts.map((text) => expect.stringContaining(text));

describe("a bucket", () => {
  it("shows each file on its way, sends three at a time, and goes on in other views", async () => {
    const { url, embedder } = await serverWithBucket();
    let embed!: () => void;
    const mayEmbed = new Promise<void>((resolve) => (embed = resolve));
    embedder.before = () => mayEmbed;
    onTestFinished(() => embed());
    const page = await open(url, "/buckets/docs");
    await page.getByText("No objects yet").waitFor();
    const { held, release } = await holdRequests(page, (request) => request.includes("/object?"));
    await choose(
      page,
      [..."abcde"].map((name) => textFile(`${name}.txt`, `About ${name}`)),
    );

    const states = rowsOf(page, "Uploaded files").locator(".badge");
    await textsOf(states).toEqual(["Uploading", "Uploading", "Uploading", "Waiting", "Waiting"]);
    await eventually(() => held.length).toBe(3);
    await link(page, "Overview").click();
    release();
    await link(page, "docs").click();
    await textsOf(states).toEqual(Array(5).fill("Pending"));
    embed();
    await textsOf(states).toEqual(Array(5).fill("Searchable"));
    await textsOf(rowsOf(page, "Objects").locator(".badge")).toEqual(Array(5).fill("Searchable"));
  });

  it("tells why an object failed or was skipped, and retries, uploads again and deletes", async () => {
    const { url, serac, embedder } = await serverWithBucket();
    embedder.before = () => refuse("the model is not in the mood");
    const page = await open(url, "/buckets/docs");
    await page.route("**/object?key=lost.txt*", (route) => route.abort());
    await choose(page, [
      textFile("one.txt", "One"),
      textFile("two.txt", "Two"),
      textFile("empty.txt", ""),
      textFile("lost.txt", "Lost"),
    ]);
    await page.getByText("4 files: 1 not uploaded, 2 failed, 1 skipped").waitFor();

    await link(page, "Failed (2)").click();
    await textsOf(rowsOf(page, "Objects")).toEqual(containing("not in the mood", "not in the mood"));
    embedder.before = () => {};
    await button(page, "Retry one.txt").click();
    await textsOf(rowsOf(page, "Objects")).toEqual(containing("two.txt"));
    await button(page, "Retry all failed").click();
    await page.getByText("No failed objects").waitFor();
    await page.unrouteAll();
    await button(page, "Upload again").click();
    await page.getByText("4 files: 1 skipped, 3 searchable").waitFor();

    await link(page, "Skipped (1)").click();
    await textsOf(rowsOf(page, "Objects")).toEqual(containing("empty.txtSkipped Empty."));
    await button(page, "Delete empty.txt").click();
    await page.getByText("No skipped objects").waitFor();
    expect((await serac.listObjects({ bucket: "docs" })).objects.map(({ key }) => key)).toEqual([
      "lost.txt",
      "one.txt",
      "two.txt",
    ]);
  });

  it("keeps the focus on its tabs, and lists a change that leaves its counts as they were", async () => {
    const { url, serac, embedder } = await serverWithBucket();
    embedder.before = () => refuse("the first reason");
    await serac.putObject({ bucket: "docs", key: "one.txt", body: "One" });
    await serac.bucketStatus({ bucket: "docs", wait: 300 });
    const page = await open(url, "/buckets/docs");
    await link(page, "Failed (1)").press("Enter");
    await button(page, "Retry all failed").waitFor();
    expect(await page.locator(":focus").textContent()).toBe("Failed (1)");

    // The page sees no count from the time in which the object is pending.
    const { release } = await holdRequests(page, (request) => request.includes("/status"));
    let fail!: () => void;
    const mayFail = new Promise<void>((resolve) => (fail = resolve));
    embedder.before = () => mayFail.then(() => refuse("the second reason"));
    onTestFinished(() => fail());
    await button(page, "Retry all failed").click();
    await page.getByText("No failed objects").waitFor();
    fail();
    await serac.bucketStatus({ bucket: "docs", wait: 300 });
    release();
    await textsOf(rowsOf(page, "Objects")).toEqual(containing("second reason"));
  });

  it("can be made searchable later, and keeps its policy when its name is entered again", async () => {
    const { url, serac } = await standInServer({ background: true });
    await serac.createBucket({ bucket: "docs" });
    const page = await open(url, "/buckets/docs");
    await choose(page, [textFile("one.txt", "One")]);
    await page.getByText("1 file: 1 stored").waitFor();
    await page.getByText("Index and model").click();
    await submit(textbox(page, "Index"), "team/notes");
    await page.getByText("1 searchable, 0 pending").waitFor();

    await link(page.getByRole("banner"), "Buckets").click();
    await submit(textbox(page, "Bucket name"), "Not A Name");
    await page.getByRole("alert").getByText("Not A Name").waitFor();
    await submit(textbox(page, "Bucket name"), "docs");
    await page.getByRole("heading", { name: "docs" }).waitFor();
    expect(await serac.getEmbeddingPolicy({ bucket: "docs" })).toMatchObject({ vectorBucket: "team", index: "notes" });
  });
});

describe("a search", () => {
  async function searchPage(query = "") {
    const { url, serac } = await standInServer();
    const rows = incidentRows();
    await serac.createIndex(INCIDENTS);
    await serac.upsert({ ...INCIDENTS, rows: rows.slice(0, 2) });
    await serac.createTag({ ...INCIDENTS, tag: "early" });
    await serac.upsert({ ...INCIDENTS, rows: rows.slice(2) });
    const page = await open(url, `/indexes/demo/incidents${query}`);
    return {
      serac,
      page,
      keys: page.locator(".hit .place p"),
      query: page.getByRole("searchbox"),
      filter: textbox(page, "Filter"),
    };
  }

  it("gives the hits of the API in each mode, marked, with their plan and their next page", async () => {
    const { serac, page, keys, query } = await searchPage();
    const text = "databases refusing connections";
    const expectHits = async (options: Partial<Parameters<Serac["query"]>[0]>) =>
      textsOf(keys).toEqual((await serac.query({ ...INCIDENTS, text, ...options })).hits.map(({ key }) => key));
    await submit(query, text);
    await expectHits({});
    await textsOf(page.locator(".funnel strong")).toEqual(["1", "1", "60", "60", "60", "10"]);
    await textsOf(page.locator(".stages li")).toEqual(
      expect.arrayContaining([expect.stringMatching(/^fuse +[\d.]+ m?s$/)]),
    );
    await page.getByLabel("Meaning").check();
    await expectHits({ mode: "vector" });
    await button(page, "More results").click();
    await expectHits({ mode: "vector", topK: 20 });
    await page.locator(".hit:nth-child(11):focus-within").waitFor();
    await page.getByLabel("Keywords").check();
    await expectHits({ mode: "keyword" });
    await textsOf(page.locator(".hit", { hasText: "INC-1001" }).locator("mark")).toEqual([
      "database",
      "refused",
      "connection",
    ]);
    await page.getByLabel("Rerank").check();
    await expectHits({ mode: "keyword", rerank: true });
    await page.reload();
    await expectHits({ mode: "keyword", rerank: true });
    await page.goBack();
    await expectHits({ mode: "keyword" });
  });

  it("is filtered by suggestions and facets, and shows a faulty filter's error beside it", async () => {
    const { page, keys, filter } = await searchPage();
    const take = async (typed: string, first: string) => {
      await page.keyboard.type(typed);
      await textsOf(page.getByRole("option").first().locator("code")).toEqual([first]);
      await page.keyboard.press("ArrowDown");
      await page.keyboard.press("Enter");
    };
    await filter.focus();
    await take("cu", "customer");
    await take("", "=");
    await take("ac", "'acme'");
    await page.keyboard.press("Enter");
    await page.getByText("Of 10 rows under the filter").waitFor();
    await button(page.getByRole("group", { name: "tags" }), "postgres 2").click();
    await textsOf(keys).toEqual(["INC-1001", "INC-1019"]);
    expect(await filter.inputValue()).toBe("customer = 'acme' AND 'postgres' = ANY(tags)");
    await page.goBack();
    await eventually(() => filter.inputValue()).toBe("customer = 'acme'");

    await submit(filter, "severity = 'high'");
    await page.locator(".filter").getByRole("alert").getByText("severity").waitFor();
    expect(await filter.getAttribute("aria-invalid")).toBe("true");
    await submit(filter, "custmer = 'acme'");
    await page.getByText("Nothing matches").waitFor();
    await textsOf(page.locator(".notice.warn")).toEqual(containing('"customer"'));
  });

  it("gives up a slow search, and a slow next page, for a newer one", async () => {
    const { page, keys, query } = await searchPage("?mode=keyword");
    const { held, release } = await holdRequests(page, (request) => /slow|cursor/.test(request));
    const givenUp: string[] = [];
    page.on("requestfailed", (request) => givenUp.push(request.url()));
    await button(page, "More results").click();
    await eventually(() => held.length).toBe(1);
    await submit(query, "slow database");
    await eventually(() => held.length).toBe(2);
    await submit(query, "wildcard");
    await textsOf(keys).toEqual(["INC-1002"]);
    release();
    await eventually(() => givenUp.length).toBe(2);
    expect(await keys.allTextContents()).toEqual(["INC-1002"]);
  });

  it("learns of the rows and fields that arrive after it was opened", async () => {
    const { url, serac } = await standInServer();
    await serac.createIndex(INCIDENTS);
    const page = await open(url, "/indexes/demo/incidents");
    await page.getByText("No rows").waitFor();
    await serac.upsert({ ...INCIDENTS, rows: incidentRows() });
    await link(page, "More like this").first().waitFor();
    await serac.upsert({ ...INCIDENTS, rows: ["a", "b"].map((key) => ({ key, text: key, metadata: { late: true } })) });
    await submit(page.getByRole("searchbox"), "database");
    await page.getByText("62 rows ·").waitFor();
    await button(page.getByRole("group", { name: "late" }), "true 2").waitFor();
  });

  it("is found again where it was left, after a look at a source", async () => {
    const { page } = await searchPage();
    const last = page.locator(".hit h3 a").nth(9);
    await last.click();
    await page.locator(".source-text mark").waitFor();
    await page.goBack();
    await eventually(() => last.evaluate((it) => scrollY > 0 && it.getBoundingClientRect().top < innerHeight)).toBe(
      true,
    );
  });

  it("looks into a snapshot, and tags one", async () => {
    const { page, keys } = await searchPage("/snapshots");
    await submit(textbox(page, "Tag"), "late");
    await textsOf(rowsOf(page, "Snapshots")).toEqual(containing("late60", "early2"));
    await link(page, "Search as of this").last().click();
    await textsOf(keys).toEqual(["INC-1001", "INC-1002"]);
    await link(page, "Back to the present").click();
    await page.getByText("Of 60 rows").waitFor();
  });

  it("works by vector and by likeness where there is no text and no model", async () => {
    const { url, serac } = await standInServer();
    const name = { bucket: "demo", index: "points" };
    await serac.createIndex({ ...name, dimension: 2, metric: "euclidean" });
    await serac.upsert({ ...name, rows: [0, 1, 5].map((x) => ({ key: `at ${x}`, vector: [x, 1] })) });
    const page = await open(url, "/indexes/demo/points");
    const keys = page.locator(".hit h3");
    await submit(page.getByRole("searchbox"), "[4, 1]");
    await textsOf(keys).toEqual(["at 5", "at 1", "at 0"]);
    await link(page, "More like this").last().click();
    await textsOf(keys).toEqual(["at 1", "at 5"]);
    await submit(page.getByRole("searchbox"), "words");
    await page.getByRole("alert").getByText("give a vector of 2 numbers").waitFor();
    await link(page, "Ask").click();
    await page.getByText("no text to answer from").waitFor();
  });
});

it("reads a long source around its passage, and does not mark one that has changed", async () => {
  const { url, serac } = await serverWithBucket();
  const lines = Array.from({ length: 300 }, (_, line) => `line${line} `.padEnd(200, "."));
  const put = async (body: string) => {
    await serac.putObject({ bucket: "docs", key: "long.txt", body });
    await serac.bucketStatus({ bucket: "docs", wait: 300 });
  };
  await put(lines.join("\n"));
  const page = await open(url, "/indexes/search/docs?mode=keyword&q=line150");
  await link(page, "long.txt").first().click();
  const mark = page.locator(".source-text mark");
  await textsOf(mark).toEqual([lines[150]]);
  await eventually(() => mark.evaluate((it) => scrollY > 0 && it.getBoundingClientRect().bottom < innerHeight)).toBe(
    true,
  );
  await button(page, "More text").click();
  await textsOf(page.locator(".source-text")).toEqual(containing("line299"));
  await link(page, "Earlier text").click();
  await textsOf(page.locator(".source-text")).toEqual(containing("line50 "));
  expect(await mark.allTextContents()).toEqual([lines[150]]);

  await put(lines.toReversed().join("\n"));
  await page.reload();
  await page.getByText("The document has changed").waitFor();
  expect(await mark.count()).toBe(0);
});

describe("a question", () => {
  /** With no model, what has one of the question's words is relevant. */
  async function askPage(chatUrl?: string) {
    const { url, serac } = await standInServer({ chatUrl });
    await serac.createIndex({ ...INCIDENTS, dimension: 2, textField: "text" });
    await serac.upsert({ ...INCIDENTS, rows: incidentRows().map((row) => ({ ...row, vector: [1, 1] })) });
    const page = await open(url, "/indexes/demo/incidents/ask?q=Which+wildcard%3F");
    await button(page, "Ask").click();
    return page;
  }

  it("is answered as the model writes, with doubtful citations told apart, and followed up", async () => {
    const chat = await chatServer((call) => call.write("The wildcard certificate had passed its end date [1]."));
    const page = await askPage(chat.url);
    await textsOf(page.locator(".answer")).toEqual(["The wildcard certificate had passed its end date 1."]);
    chat.calls[0].write(" Penguins ate 40 of them [1]. See `rows[1]`.");
    chat.calls[0].finish();
    await textsOf(page.locator("button.citation")).toEqual(["1", "1?"]);
    await button(page, "Passage 1, which does not say this").waitFor();
    await button(page, "Passage 1").click();
    await textsOf(page.locator(".passage:focus mark")).toEqual(
      containing("The wildcard certificate had passed its end date, and"),
    );

    chat.script = "Renewal is now automatic [1].";
    await submit(textbox(page, "Question"), "And since?");
    await page.getByText("Renewal is now automatic 1.").waitFor();
    expect(chat.calls[1].body.messages.map(({ content }) => content)).toEqual(
      expect.arrayContaining(containing("Which wildcard?", "Penguins ate")),
    );
  });

  it("stops the model on request, and keeps the passages when the model fails", async () => {
    const chat = await chatServer((call: ChatCall) => call.write("It was."));
    const page = await askPage(chat.url);
    await page.getByText("It was.").waitFor();
    await button(page, "Stop").click();
    await chat.calls[0].closed;
    await page.getByText("Stopped").waitFor();

    chat.script = (call) => call.response.writeHead(400).end("no such model");
    await submit(textbox(page, "Question"), "The wildcard?");
    const last = page.getByRole("article").last();
    await last.getByRole("alert").getByText("There is no answer").waitFor();
    await last.getByText("INC-1002").waitFor();
    chat.script = "It had passed its end date [1].";
    await button(page, "Try again").click();
    await textsOf(page.locator(".answer")).toEqual(["It was.", "It had passed its end date 1."]);
  });

  it("gets passages where there is no chat model, and keeps its words when its filter is refused", async () => {
    const page = await askPage();
    await page.getByText("No chat model is set").waitFor();
    await page.getByText("INC-1002").waitFor();
    await textbox(page, "Filter").fill("severity =");
    await submit(textbox(page, "Question"), "Which pooler?");
    await page.locator(".filter").getByRole("alert").waitFor();
    await eventually(() => textbox(page, "Question").inputValue()).toBe("Which pooler?");
  });
});

describe("the store", () => {
  it("lists a page at a time", async () => {
    const { url, serac } = await standInServer();
    for (let number = 100; number < 160; number++)
      await serac.createIndex({ bucket: "demo", index: `i${number}`, dimension: 2 });
    const page = await open(url);
    const rows = rowsOf(page, "Indexes");
    await eventually(() => rows.count()).toBe(8);
    await link(page, "All indexes").click();
    await eventually(() => rows.count()).toBe(50);
    await link(page, "Next page").click();
    await textsOf(rows.getByRole("link")).toEqual(Array.from({ length: 10 }, (_, last) => `demo/i15${last}`));
    await page.goBack();
    await eventually(() => rows.count()).toBe(50);
  });

  it("shows a table's rows, columns and history", async () => {
    const { url, serac } = await standInServer();
    const table = { bucket: "lake", table: "shop.reviews" };
    await serac.createTable({ ...table, columns: ["id long not null, body string"] });
    await serac.appendRows({ ...table, rows: [{ id: 9007199254740993n }] });
    await serac.appendRows({ ...table, rows: Array.from({ length: 60 }, (_, id) => ({ id, body: "Leaks" })) });
    const page = await open(url, "/tables");
    await link(page, "lake/shop.reviews").click();
    await button(page, "More rows").click();
    await page.getByText("61 rows").waitFor();
    await submit(textbox(page, "Filter"), "id = 7");
    await textsOf(rowsOf(page, "Rows")).toEqual(["7Leaks"]);
    await link(page, "Columns").click();
    await textsOf(rowsOf(page, "Columns")).toEqual(["idlongYes", "bodystringNo"]);
    await link(page, "History").click();
    await link(page, "Rows as of this").last().click();
    await textsOf(rowsOf(page, "Rows")).toEqual(["9007199254740993null"]);
  });

  it("splits its bytes by what they are for", async () => {
    const { url, serac } = await standInServer();
    await serac.createBucket({ bucket: "docs" });
    await serac.putObject({ bucket: "docs", key: "a", body: "x".repeat(3 * 1024) });
    await serac.createIndex(INCIDENTS);
    await serac.upsert({ ...INCIDENTS, rows: incidentRows() });
    const page = await open(url, "/storage");
    await textsOf(rowsOf(page, "Parts").first()).toEqual([expect.stringMatching(/^documents.*3\.0 KiB/)]);
    await link(page, "demo/incidents").click();
    const { parts } = (await serac.stats(INCIDENTS)).indexes[0];
    await textsOf(rowsOf(page, "Parts").filter({ hasText: /^log/ })).toEqual(
      containing(`${(parts.log / 1024).toFixed(1)} KiB`),
    );
  });

  it("says that it is loading, that the server is away, and what is missing", async () => {
    const { url } = await standInServer();
    const page = await open(url, "/nowhere");
    await page.getByText("no such page").waitFor();
    const { release } = await holdRequests(page, () => true);
    await link(page, "Tables").click();
    await page.getByRole("status").getByText("Loading…").waitFor();
    release();
    await page.getByText("No tables").waitFor();

    await page.route("**/v1/**", (route) => route.abort(), { times: 2 });
    await link(page, "Storage").click();
    await button(page, "Try again").click();
    await page.getByText("Nothing is stored yet").waitFor();
    for (const path of ["buckets/gone", "indexes/gone/gone", "tables/gone/gone.gone"]) {
      await page.goto(`${url}/console/${path}`);
      await page.getByRole("alert").getByText("gone").waitFor();
    }
  });
});
