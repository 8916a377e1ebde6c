import { Validator } from "@seriousme/openapi-schema-validator";
import { fastify } from "fastify";
import { expect, it, onTestFinished } from "vitest";
import { checkRequest } from "../../../../src/api/v1/check-request.js";
import { v1Routes } from "../../../../src/api/v1/routes.js";
import { hasCode } from "../../../../src/base/errors.js";
import { isJsonObject, type JsonObject } from "../../../../src/base/json.js";
import { OPERATION_NAMES, type OperationName } from "../../../../src/contract/endpoints.js";
import { chatServer } from "../../../support/chat-server.js";
import { testEngine } from "../../../support/engines.js";
import { sharedTinyModel } from "../../../support/origins.js";
import { testServer } from "../../../support/servers.js";
import { replacements } from "../../odd-json.js";
import { failure, invalid, NAME } from "../fixtures.js";
import { DocumentedClient, type OpenApi, routesOf } from "./documented-client.js";
import { tourAccess, tourDocuments, tourIndexes, tourObjects, tourTables } from "./tour.js";

const modelFolder = sharedTinyModel();

it("is valid OpenAPI 3.1, and has just the routes that the server has", async () => {
  const app = fastify();
  onTestFinished(() => app.close());
  const registered: string[] = [];
  app.addHook("onRoute", ({ method, url }) => void registered.push(`${method} ${url.replace(/:(\w+)/g, "{$1}")}`));
  await app.register(v1Routes, { prefix: "/v1", engine: await testEngine(), onNotice() {} });
  const response = await app.inject("/v1/openapi.json");

  const validator = new Validator();
  expect(await validator.validate(response.json())).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  const routes = routesOf(response.json());
  // Fastify adds a HEAD to each GET.
  expect(routes.map(({ method, path }) => `${method} ${path}`).sort()).toEqual(
    registered.filter((route) => !route.startsWith("HEAD")).sort(),
  );
  expect(routes.map(({ operationId }) => operationId).sort()).toEqual([...OPERATION_NAMES, "getOpenApi"].sort());
});

it("describes the requests and replies of every operation, and refuses the shapes that the server does", async () => {
  const chat = { url: (await chatServer()).url, model: "stand-in" };
  const { url } = await testServer({ modelFolder, chat, background: true });
  const document: OpenApi = await (await fetch(`${url}/v1/openapi.json`)).json();
  const client = new DocumentedClient(url, document);
  for (const tour of [tourTables, tourIndexes, tourDocuments, tourObjects, tourAccess]) await tour(client);
  expect(new Set(client.sent.map(([name]) => name))).toEqual(new Set(OPERATION_NAMES));
  expect(await client.failureOf("query", { ...NAME, topk: 1 })).toMatchObject(invalid('"topk"'));
  expect(await client.failureOf("status", { ...NAME, index: "none" })).toMatchObject(failure(404, "not_found", "none"));

  let refused = 0;
  for (const [name, request] of client.sent) {
    for (const variant of variantsOf(request)) {
      const refusal = refusalOf(name, variant);
      const objection = client.objectionTo(name, variant);
      const context = `${name} ${JSON.stringify(variant)}: ${refusal ?? objection}`;
      if (refusal) refused++;
      // Only the server reads the form of a time. Only the engine judges whole numbers, and the rows of a table.
      if (refusal && !objection) expect.soft(refusal, context).toBe('"modified" must be an ISO time');
      if (objection && !refusal) expect.soft(objection, context).toMatch(/integer|\/rows\/\d"/);
    }
  }
  expect(refused).toBeGreaterThan(2000);
});

/** With each of its values replaced, and with each of its objects given one property more and one less. */
function variantsOf(request: JsonObject): JsonObject[] {
  const replaced = ["null", "true", "0.5", '"x"', "[null]", '{"x":null}'].flatMap((json) =>
    replacements(request, json),
  );
  const objects: JsonObject[] = [];
  JSON.stringify(request, (_, part: unknown) => (isJsonObject(part) && objects.push(part), part));
  const reshaped = objects.flatMap((object) =>
    [{ extra: 1 }, ...Object.keys(object).map((name) => ({ [name]: undefined }))].map((change) =>
      JSON.stringify(request, (_, part: unknown) => (part === object ? { ...object, ...change } : part)),
    ),
  );
  return [...replaced, ...reshaped].map((json): unknown => JSON.parse(json)).filter(isJsonObject);
}

function refusalOf(name: OperationName, request: JsonObject): string | undefined {
  try {
    checkRequest(name, request);
    return undefined;
  } catch (error) {
    if (hasCode(error, "invalid")) return error.message;
    throw error;
  }
}
