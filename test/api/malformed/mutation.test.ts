// SERAC_MUTANTS=500 SERAC_MUTANT_SEED=7 makes a longer or another run.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { IncomingMessage } from "node:http";
import { expect, it } from "vitest";
import { seededRandom } from "../../../src/base/random.js";
import { chatServer } from "../../support/chat-server.js";
import { formsOf, testKey } from "../../support/keys.js";
import { sharedTinyModel } from "../../support/origins.js";
import { testServer } from "../../support/servers.js";
import { clientsOf, fillBucket, outcomeOf } from "../rights/fixtures.js";
import { casesOn } from "../rights/operations.js";
import { DocumentedClient } from "../v1/openapi/documented-client.js";
import { tourDocuments, tourIndexes, tourObjects, tourTables } from "../v1/openapi/tour.js";
import { send } from "../wire.js";
import { mutator, type WireRequest } from "./mutate.js";
import { richCatalogRequests, richObjectRequests, richVectorRequests } from "./rich-requests.js";

const MUTANTS = Number(process.env.SERAC_MUTANTS ?? 6);
const SEED = Number(process.env.SERAC_MUTANT_SEED ?? 1);
/** A server without keys checks no signature, so a changed request gets as far as its original. */
const NO_KEY = formsOf({ accessKeyId: "test", secretAccessKey: "testtest" });
const NEEDS_KEYS = /^(createKey|listKeys|revokeKey|createToken)$/;

const modelFolder = sharedTinyModel();

/** The requests that reach the server while `act` runs. */
async function record(url: string, act: () => Promise<unknown>): Promise<WireRequest[]> {
  const seen: { request: IncomingMessage; path: string; chunks: Buffer[] }[] = [];
  const onRequest = (message: unknown) => {
    const { request } = message as { request: IncomingMessage };
    if (request.socket.localPort !== Number(new URL(url).port)) return;
    const chunks: Buffer[] = [];
    const push = request.push.bind(request);
    request.push = (chunk: Buffer | null) => (chunk && chunks.push(chunk), push(chunk));
    seen.push({ request, path: request.url!, chunks });
  };
  subscribe("http.server.request.start", onRequest);
  await act().finally(() => unsubscribe("http.server.request.start", onRequest));
  return seen.map(({ request, path, chunks }) => {
    const kept = Object.entries(request.headers).filter(([name]) =>
      /^(x-amz-|authorization|content-type|range)/.test(name),
    );
    const headers = Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
    return { method: request.method!, path, headers, body: Buffer.concat(chunks) };
  });
}

/** Sends each request again, and then its mutants. `extra` multiplies them for one that has a body. */
async function expectNoServerError(url: string, requests: readonly WireRequest[], extra = 1) {
  const mutate = mutator(seededRandom(SEED));
  const faults: string[] = [];
  const statuses = new Set<number>();
  const sendOne = ({ path, method, headers, body }: WireRequest) =>
    send(url, path, { method, body, headers: { ...headers, "content-length": String(body.length) } });
  for (const request of requests) {
    await sendOne(request);
    for (let left = MUTANTS * (request.body.length > 3 ? extra : 1); left > 0; left--) {
      const mutant = mutate(request);
      const {
        status = 0,
        text,
        headers,
      } = await sendOne(mutant).catch((error) => ({ text: String(error), status: 0, headers: {} }));
      statuses.add(status);
      // AWS's own answer to a header, a parameter or a service that it does not know.
      const isAws = "x-amz-request-id" in headers || "x-amzn-errortype" in headers;
      if ((status > 0 && status < 500) || (status === 501 && isAws)) continue;
      const changed = Object.entries(mutant.headers).filter(([name, value]) => request.headers[name] !== value);
      const parts = [status, text, mutant.method, mutant.path, changed, mutant.body];
      faults.push(
        parts
          .map((part) =>
            String(part)
              .replace(/(.)\1{20,}/g, "$1…")
              .slice(0, 600),
          )
          .join(" "),
      );
    }
  }
  expect(faults).toEqual([]);
  // Some mutants get through every check, and others do not.
  expect([statuses.has(200) || statuses.has(201), statuses.has(400)]).toEqual([true, true]);
}

async function filledServer() {
  const served = await testServer({ modelFolder, chat: { url: (await chatServer()).url, model: "stand-in" } });
  await fillBucket(served.engine, "shop");
  return { ...served, clients: clientsOf(served.url, NO_KEY) };
}

const failuresIn = (notices: string[]) => notices.filter((notice) => notice.includes(" failed: "));

it("no mutant of any operation of the five protocols gets a server error", async () => {
  const first = await filledServer();
  const requests = await record(first.url, async () => {
    for (const { name, call } of casesOn("shop")) if (!NEEDS_KEYS.test(name)) await outcomeOf(call(first.clients));
  });
  expect(requests.length).toBeGreaterThan(200);
  const { url, notices } = await filledServer();
  await expectNoServerError(url, requests).finally(() => expect.soft(failuresIn(notices)).toEqual([]));
});

it("nor does one of a commit, a cursor, an upload or a rule with many parts", async () => {
  const { url, engine, clients, notices } = await filledServer();
  const requests = await record(url, async () => {
    await richCatalogRequests(clients, engine);
    await richVectorRequests(clients);
    await richObjectRequests(clients);
  });
  await expectNoServerError(url, requests, 8).finally(() => expect.soft(failuresIn(notices)).toEqual([]));
});

it("nor does one of a /v1 request with most of its properties", async () => {
  const chat = { url: (await chatServer()).url, model: "stand-in" };
  const { url, notices } = await testServer({ modelFolder, chat, background: true });
  const client = new DocumentedClient(url, await (await fetch(`${url}/v1/openapi.json`)).json());
  const requests = await record(url, async () => {
    for (const tour of [tourTables, tourIndexes, tourDocuments, tourObjects]) await tour(client);
  });
  await expectNoServerError(url, requests, 3).finally(() => expect.soft(failuresIn(notices)).toEqual([]));
});

it("nor does one that makes a key or a token", async () => {
  const { url, engine, notices } = await testServer();
  const { v1 } = clientsOf(url, await testKey(engine));
  const scope = {
    grants: [{ right: "read", bucket: "shop", index: "notes" }],
    labels: ["a"],
    filter: { n: { $in: [1] } },
  };
  const requests = await record(url, async () => {
    await v1("createKey", { ...scope, name: "app", requestsPerSecond: 5, expires: "2099-01-01T00:00:00Z" });
    await v1("createToken", { ...scope, subject: "ann", seconds: 60 });
    await v1("listKeys");
    await v1("revokeKey", { key: "app" });
  });
  await expectNoServerError(url, requests, 10).finally(() => expect.soft(failuresIn(notices)).toEqual([]));
});
