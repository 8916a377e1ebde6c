import { expect, it, onTestFinished } from "vitest";
import type * as Client from "../../../src/client/index.js";
import { browserBundle } from "../../client/browser-bundle.js";
import { type ChatCall, chatServer } from "../../support/chat-server.js";
import { sharedTinyModel } from "../../support/origins.js";
import { testServer } from "../../support/servers.js";
import { launchChromium } from "../support/chromium.js";

declare const client: typeof Client;
declare function finishAnswer(): Promise<void>;

const modelFolder = sharedTinyModel();

/** Runs in the page, and so uses nothing from outside itself. */
async function useSerac() {
  const serac = client.connect("/", { retries: 0 });
  const name = { bucket: "shop", index: "notes" };
  const metadata = { id: 2n ** 63n - 1n, ["__proto__"]: "a field" };
  await serac.createIndex(name);
  await serac.upsert({ ...name, rows: ["a", "b", "c"].map((key) => ({ key, text: "The pool was full.", metadata })) });
  const hits = [];
  for await (const hit of serac.paginate("query", { ...name, vector: new Float32Array(384).fill(1), topK: 2 })) {
    hits.push(`${hit.key} ${hit.metadata.id} ${hit.metadata.__proto__}`);
  }

  const object = { bucket: "files", key: "../é.html" };
  await serac.createBucket({ bucket: object.bucket });
  await serac.putObject({ ...object, body: new File(["<p>é</p>"], "é.html", { type: "text/html" }) });
  const download = await serac.getObject(object);
  const { upserted } = await serac.loadArrow({ ...name, body: await (await serac.exportArrow(name)).bytes() });

  // The model ends only after the page has seen its first words, so a buffered stream would never arrive.
  const question = { ...name, text: "pool", minRelevance: 0 };
  const events: Client.AnswerEvent[] = [];
  for await (const event of serac.streamAnswer(question)) {
    if (events.push(event) === 2) await finishAnswer();
  }
  for await (const { type } of serac.streamAnswer(question)) if (type === "text") break;

  const codeOf = (error: unknown) => error instanceof client.SeracError && error.code;
  const failure = await serac.count({ ...name, index: "absent" }).catch(codeOf);
  const stored = { text: await download.text(), contentType: download.contentType, size: download.size };
  return { hits: hits.sort(), stored, upserted, events, failure };
}

it("works in Chromium against a server, streams included", async () => {
  const chat = await chatServer((call: ChatCall) => call.write("The pool", " was"));
  const { url, server } = await testServer({ modelFolder, chat: { url: chat.url, model: "stand-in" } });
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  // The server answers only pages of its own origin.
  await page.goto(`${url}/healthz`);
  await page.exposeFunction("finishAnswer", () => (chat.calls[0].write(" full [1]."), chat.calls[0].finish()));
  const moduleUrl = `data:text/javascript,${encodeURIComponent((await browserBundle()).code)}`;
  // A page on plain http, other than on this machine, has no randomUUID.
  await page.evaluate("delete Crypto.prototype.randomUUID");
  await page.evaluate(`import(${JSON.stringify(moduleUrl)}).then((module) => void (globalThis.client = module))`);

  const { events, ...seen } = await page.evaluate(useSerac);
  expect(seen).toEqual({
    hits: ["a", "b", "c"].map((key) => `${key} 9223372036854775807 a field`),
    stored: { text: "<p>é</p>", contentType: "text/html", size: 9 },
    upserted: 3,
    failure: "not_found",
  });
  expect([events[0], events.at(-1)]).toMatchObject([{ type: "passages" }, { answer: "The pool was full [1]." }]);
  await chat.calls[1].closed;

  await server.close();
  const codes = await page.evaluate(() => {
    const [serac, name] = [client.connect("/", { retries: 0 }), { bucket: "shop", index: "notes" }];
    const calls = [serac.count(name), serac.deleteIndex(name)];
    return Promise.all(calls.map((call) => call.catch((error: Client.SeracError) => error.code)));
  });
  // A browser does not tell a refused connection from a lost one.
  expect(codes).toEqual(["unavailable", "unknown_outcome"]);
});
