// One request, as an endpoint sees it.
import type { FastifyRequest } from "fastify";
import type { z } from "zod";
import type { Right } from "../../access/caller.js";
import type { Need } from "../../access/rights.js";
import { quote, refuse } from "../../base/errors.js";
import { isJsonObject, stringifyJson } from "../../base/json.js";
import type { Lakehouse } from "../../engine/lakehouse/lakehouse.js";
import type { NamespaceName, TableName } from "../../tables/catalog/names.js";
import type { Permit } from "../rights/permit.js";
import { permitOf } from "../rights/route-access.js";
import { bucketOfWarehouse } from "./warehouse.js";

const LEVEL_SEPARATOR = "\x1f";
/** Three levels of JSON for each of a type's, and some to spare. */
const MAX_BODY_DEPTH = 256;

export interface Answer {
  /** 200 with a body, and 204 without, by default. */
  readonly status?: number;
  readonly body?: object;
  readonly etag?: string;
  readonly warning?: string;
}

export interface Access {
  readonly right: Right;
  /** Those that the URL tells. Where the body names the tables, the endpoint demands them. */
  needs(call: Call): Need[];
}

export interface Endpoint {
  /** The method and the path, as the spec and the `endpoints` of the configuration spell them. */
  readonly route: `${"GET" | "HEAD" | "POST" | "DELETE"} /v1/${string}`;
  /** As the spec names it. */
  readonly name: string;
  readonly access: Access;
  answer(call: Call): Promise<Answer>;
}

export class Call {
  constructor(private readonly request: FastifyRequest) {}

  get permit(): Permit {
    return permitOf(this.request);
  }

  get lakehouse(): Lakehouse {
    return this.permit.engine.lakehouse;
  }

  get bucket(): string {
    return bucketOfWarehouse(this.segment("prefix"));
  }

  get namespace(): NamespaceName {
    return { bucket: this.bucket, namespace: levelsOf(this.segment("namespace")) };
  }

  get table(): TableName {
    return { ...this.namespace, name: this.segment("table") };
  }

  /** How the client reached this server, which a tunnel or a proxy may change. A client that lies misleads only itself. */
  get serverUrl(): string {
    const { headers, protocol, host } = this.request;
    return `${/^https\b/i.test(String(headers["x-forwarded-proto"])) ? "https" : protocol}://${host}`;
  }

  get ifNoneMatch(): string | undefined {
    return this.request.headers["if-none-match"];
  }

  parameter(name: string): string | undefined {
    const value = isJsonObject(this.request.query) ? this.request.query[name] : undefined;
    if (value !== undefined && typeof value !== "string") refuse(`the parameter ${name} is given more than once`);
    return value;
  }

  /** The first of `choices` is the default. */
  choice<Choice extends string>(name: string, choices: readonly [Choice, ...Choice[]]): Choice {
    const value = this.parameter(name) ?? choices[0];
    return (
      choices.find((choice) => choice === value.toLowerCase()) ??
      refuse(`the parameter ${name} is ${quote(value)}; give ${choices.join(" or ")}`)
    );
  }

  body<Shape extends z.ZodType>(shape: Shape): z.output<Shape> {
    const { body } = this.request;
    if (isDeeperThan(body, MAX_BODY_DEPTH)) refuse(`the request is nested more than ${MAX_BODY_DEPTH} levels deep`);
    const result = shape.safeParse(body);
    if (result.success) return result.data;
    const { path, message } = result.error.issues[0]!;
    const found = path.reduce((value, step) => (isContainer(value) ? Reflect.get(value, step) : undefined), body);
    const shown = found === undefined ? "missing" : stringifyJson(found).slice(0, 100);
    return refuse(`the request breaks the Iceberg REST spec: ${path.join(".") || "its body"} is ${shown} (${message})`);
  }

  /** From the URL as it came: Iceberg's Java client writes a space as "+", and every client a plus as "%2B". */
  private segment(name: string): string {
    const { url, routeOptions } = this.request;
    const position = (routeOptions.url ?? "").split("/").indexOf(`:${name}`);
    return decodeURIComponent((url.split(/[?#]/)[0]!.split("/")[position] ?? "").replaceAll("+", " "));
  }
}

export function levelsOf(namespace: string): string[] {
  return namespace === "" ? [] : namespace.split(LEVEL_SEPARATOR);
}

function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

function isDeeperThan(value: unknown, depth: number): boolean {
  return isContainer(value) && (depth === 0 || Object.values(value).some((item) => isDeeperThan(item, depth - 1)));
}
