// A client that knows nothing but the OpenAPI document, and holds each request and each reply to it.
import { Ajv2020 } from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import { expect } from "vitest";
import { isJsonObject, type JsonObject } from "../../../../src/base/json.js";
import type { OperationName } from "../../../../src/contract/endpoints.js";

type Content = Record<string, { schema: object }>;

interface Operation {
  operationId: string;
  parameters?: { name: string; in: "path" | "query"; required: boolean; schema?: object; content?: Content }[];
  requestBody?: { content: Content };
  responses: Record<string, { content?: Content }>;
}

export interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, object>; responses: { Failure: { content: Content } } };
}

const JSON_TYPE = "application/json";

export function routesOf({ paths }: OpenApi) {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })),
  );
}

/** Gives what is wrong with a value. With `closed`, that includes any property which the document does not name. */
function judge({ components }: OpenApi, closed: boolean) {
  const adapt = (schema: object): object =>
    JSON.parse(JSON.stringify(schema).replaceAll('"#/components/schemas/', '"api#/$defs/'), (_, part: unknown) =>
      closed && isJsonObject(part) && part.type === "object" ? { additionalProperties: false, ...part } : part,
    );
  const formats = { "date-time": /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/ };
  const ajv = new Ajv2020({ allowUnionTypes: true, formats, inlineRefs: false, code: { optimize: false } });
  ajv.addSchema(adapt({ $defs: components.schemas }), "api");
  const compiled = new Map<object, ReturnType<typeof ajv.compile>>();
  return (schema: object, value: unknown): string | undefined => {
    const validate = compiled.get(schema) ?? ajv.compile(adapt(schema));
    compiled.set(schema, validate);
    return validate(value) ? undefined : JSON.stringify(validate.errors);
  };
}

export class DocumentedClient {
  /** The requests that succeeded. */
  readonly sent: [OperationName, JsonObject][] = [];
  /** Sent with every request. */
  headers: Record<string, string> = {};
  private readonly judgeRequest;
  private readonly judgeReply;

  constructor(
    private readonly url: string,
    private readonly document: OpenApi,
  ) {
    this.judgeRequest = judge(document, false);
    this.judgeReply = judge(document, true);
  }

  /** What the document has against a request, if anything. */
  objectionTo(name: OperationName, request: JsonObject): string | undefined {
    const { parameters = [], requestBody } = this.routeOf(name);
    for (const { name, required, schema, content } of parameters) {
      const objection = Object.hasOwn(request, name)
        ? this.judgeRequest(schema ?? content![JSON_TYPE].schema, request[name])
        : required && "is missing";
      if (objection) return `${name}: ${objection}`;
    }
    const body = this.bodyOf(name, request);
    const schema = requestBody?.content[JSON_TYPE]?.schema;
    return schema ? this.judgeRequest(schema, body) : Object.keys(body)[0];
  }

  /** Resolves to the reply's JSON, its events or its bytes. */
  async call<Reply = JsonObject>(name: OperationName, request: JsonObject = {}, bytes?: BodyInit): Promise<Reply> {
    expect(this.objectionTo(name, request), name).toBeUndefined();
    const response = await this.send(name, request, bytes);
    const { responses } = this.routeOf(name);
    if (!responses[response.status]) expect.fail(`${name}: ${response.status} ${await response.text()}`);
    this.sent.push([name, request]);
    // The document has vouched for it.
    return (await this.read(name, response, responses[response.status].content)) as Reply;
  }

  async failureOf(name: OperationName, request: JsonObject) {
    const response = await this.send(name, request);
    const body = await this.read(name, response, this.document.components.responses.Failure.content);
    return { status: response.status, body };
  }

  private async read(name: string, response: Response, content: Content = {}): Promise<unknown> {
    const [type = "", { schema = {} } = {}] = Object.entries(content)[0] ?? [];
    if (type !== "*/*") expect(response.headers.get("content-type")?.split(";")[0] ?? "", name).toBe(type);
    const checked = (json: string, against = schema): unknown => {
      expect(this.judgeReply(against, JSON.parse(json)), `${name} gave ${json}`).toBeUndefined();
      return JSON.parse(json);
    };
    if (type === JSON_TYPE) return checked(await response.text());
    if (type !== "text/event-stream") return new Uint8Array(await response.arrayBuffer());
    const events: unknown[] = [];
    const { contentSchema } = (schema as { properties: { data: { contentSchema: object } } }).properties.data;
    createParser({ onEvent: ({ data }) => events.push(checked(data, contentSchema)) }).feed(await response.text());
    return events;
  }

  private send(name: OperationName, request: JsonObject, bytes?: BodyInit): Promise<Response> {
    const { method, path, parameters = [], requestBody } = this.routeOf(name);
    const url = new URL(this.url + path.replace(/{(\w+)}/g, (_, part) => encodeURIComponent(String(request[part]))));
    for (const { name, content } of parameters.filter((each) => each.in === "query" && each.name in request)) {
      url.searchParams.set(name, content ? JSON.stringify(request[name]) : String(request[name]));
    }
    const [type] = Object.keys(requestBody?.content ?? {});
    const body = type === JSON_TYPE ? JSON.stringify(this.bodyOf(name, request)) : bytes;
    return fetch(url, { method, body, headers: { ...this.headers, ...(type && { "content-type": type }) } });
  }

  private bodyOf(name: OperationName, request: JsonObject): JsonObject {
    const elsewhere = (this.routeOf(name).parameters ?? []).map((parameter) => parameter.name);
    return Object.fromEntries(Object.entries(request).filter(([property]) => !elsewhere.includes(property)));
  }

  private routeOf(name: OperationName) {
    return routesOf(this.document).find(({ operationId }) => operationId === name)!;
  }
}
