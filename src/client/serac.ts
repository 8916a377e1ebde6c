// What a caller sees of Serac, with a server or without.
import type { Json } from "../base/json.js";
import type * as Contract from "../contract/api.js";
import type { ENDPOINTS, OperationName } from "../contract/endpoints.js";
import type { EndUser } from "../engine/access-operations.js";
import type { CallOptions } from "../engine/rag-operations.js";
import type { PAGED, PagedName } from "./paginate.js";

/** A string is sent as UTF-8. A Blob's type is the default `contentType`. */
type Body = string | Uint8Array | Blob;

/** Bytes that are fetched as they are read. Read them once, in one of the four ways. */
export interface Download {
  readonly contentType: string;
  /** Leaving its loop drops the rest. */
  readonly body: AsyncIterable<Uint8Array>;
  bytes(): Promise<Uint8Array<ArrayBuffer>>;
  /** As UTF-8. */
  text(): Promise<string>;
  blob(): Promise<Blob>;
}

type Parameter = Json | Date | readonly Parameter[];

/** A Date is sent as its ISO time. */
type WithDates<Request> = {
  readonly [Name in keyof Request]: Name extends "params"
    ? Readonly<Record<string, Parameter>> | undefined
    : Name extends "asOf" | "modified" | "expires"
      ? Request[Name] | Date
      : Name extends "queries"
        ? readonly WithDates<Contract.RequestOf<"query">>[]
        : Request[Name];
};

type Endpoints = typeof ENDPOINTS;

/** What the method of that name takes, as in `RequestOf<"query">`. */
export type RequestOf<Name extends OperationName> = WithDates<
  Endpoints[Name] extends { takes: string }
    ? Omit<Contract.RequestOf<Name>, keyof Contract.Content> & { body: Body }
    : Contract.RequestOf<Name>
>;

/** What the method of that name resolves to, as in `ReplyOf<"query">`. */
export type ReplyOf<Name extends OperationName> = Endpoints[Name] extends { gives: "bytes" | "arrow" }
  ? Download & Partial<Omit<Contract.ReplyOf<Name>, keyof Download>>
  : Contract.ReplyOf<Name>;

/** A request that needs no property can be left out. */
type ArgumentsOf<Name extends OperationName> =
  Record<never, never> extends RequestOf<Name>
    ? [request?: RequestOf<Name>, options?: CallOptions]
    : [request: RequestOf<Name>, options?: CallOptions];

/** Mapped over the keys of `Api`, so that each method keeps its comment. */
type Methods = {
  readonly [Name in keyof Contract.Api]: (
    ...args: ArgumentsOf<Name>
  ) => Endpoints[Name] extends { gives: "events" } ? ReplyOf<Name> : Promise<ReplyOf<Name>>;
};

type ItemOf<Name extends PagedName> =
  ReplyOf<Name> extends Record<(typeof PAGED)[Name], readonly (infer Item)[]> ? Item : never;

/** Each operation of `/v1` as a method. A failure is a `SeracError`; an abort is the signal's reason. */
export interface Serac extends Methods {
  /** The items of all an operation's pages, which are fetched as they are needed. `topK` or `limit` is a page's size. */
  paginate<Name extends PagedName>(name: Name, ...args: ArgumentsOf<Name>): AsyncIterable<ItemOf<Name>>;
  /** A view that shows only what this end user may see. It costs no request, and closing it does nothing. */
  as(user: EndUser): Serac;
  /** Refuses new calls, lets those under way finish, and cuts the streams and downloads that are still open. */
  close(): Promise<void>;
}
