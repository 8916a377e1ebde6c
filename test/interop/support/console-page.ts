// A browser at the console, and a server for it whose model is a stand-in.
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startServer } from "../../../src/api/server.js";
import { systemClock } from "../../../src/base/clock.js";
import { connect } from "../../../src/client/index.js";
import { DEFAULT_MODEL } from "../../../src/models/catalog.js";
import { EndpointChat } from "../../../src/models/chat/endpoint-chat.js";
import { chatEndpointOf } from "../../../src/models/chat/settings.js";
import { testNode } from "../../engine/test-node.js";
import { StandInEmbedder, standInModels } from "../../support/stand-ins.js";
import { launchChromium } from "./chromium.js";

/** Only a failing test waits this long. */
const PATIENCE_MS = 120_000;
/** The browser's own note of a refusal or a lost connection. */
const FAILED_REQUEST = /^Failed to load resource/;

/** Reranks by length, the longest first. */
const reranker = () => ({
  model: "stand-in",
  rerank: async (_: string, passages: readonly string[]) => ({
    scores: passages.map(({ length }) => 1 - 1 / length),
    truncated: 0,
  }),
});

/** Without `background`, no object is indexed, and no flush or merge changes what a test counts. */
export async function standInServer({ chatUrl, background }: { chatUrl?: string; background?: boolean } = {}) {
  const embedder = new StandInEmbedder(DEFAULT_MODEL, 8);
  const chat =
    chatUrl === undefined
      ? undefined
      : new EndpointChat(chatEndpointOf({ url: chatUrl }), systemClock, new AbortController().signal);
  const engine = await testNode({ background, models: { ...standInModels(embedder), reranker, chat } });
  const server = await startServer(engine, { port: 0 });
  const { url } = server;
  onTestFinished(() => server.close());
  return { url, engine, embedder, serac: connect(url) };
}

/** The bucket `docs` is indexed in `search/docs`. */
export async function serverWithBucket(chatUrl?: string) {
  const server = await standInServer({ chatUrl, background: true });
  await server.serac.createBucket({ bucket: "docs" });
  await server.serac.setEmbeddingPolicy({ bucket: "docs", vectorBucket: "search", index: "docs" });
  return server;
}

/**
 * Starts one browser for the file. The function that it gives opens a page, and fails the test if the console throws,
 * breaks its policy, logs an error, opens an alert, or asks anything of another origin.
 */
export function consoleBrowser() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser.close());

  return async (url: string, path = "", options: BrowserContextOptions = {}): Promise<Page> => {
    const context = await browser.newContext({ reducedMotion: "reduce", ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults: string[] = [];
    context.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (line) => line.type() === "error" && !FAILED_REQUEST.test(line.text()) && faults.push(line.text()),
    );
    page.on("dialog", (dialog) => {
      if (dialog.type() === "alert") faults.push(`alert(${dialog.message()})`);
      void dialog.accept();
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${url}/console${path}`);
    return page;
  };
}

export function eventually<Value>(read: () => Value) {
  return expect.poll(read, { timeout: PATIENCE_MS, interval: 25 });
}

export const textsOf = (locator: Locator) => eventually(() => locator.allTextContents());
export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
export const textbox = (page: Page, name: string) => page.getByRole("textbox", { name, exact: true });

export async function submit(field: Locator, text: string) {
  await field.fill(text);
  await field.press("Enter");
}

/** Holds back the page's requests that pass the test, until `release` is called. */
export async function holdRequests(page: Page, isHeld: (pathAndBody: string) => boolean) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const held: string[] = [];
  await page.route("**/v1/**", async (route) => {
    const request = `${route.request().url()} ${route.request().postData()}`;
    if (isHeld(request)) {
      held.push(request);
      await released;
    }
    await route.continue();
  });
  return { held, release };
}
