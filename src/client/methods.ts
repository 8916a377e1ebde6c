// The methods of a `Serac`, made from the table of endpoints. They are the same on every backend.
import { quote, refuse } from "../base/errors.js";
import { type Endpoint, ENDPOINTS, type OperationName } from "../contract/endpoints.js";
import type { CallOptions } from "../engine/rag-operations.js";
import type { Backend, Call, Content, Upload } from "./backend.js";
import { chunksOf, downloadOf } from "./byte-streams.js";
import { Calls, type Lease } from "./calls.js";
import { itemsOf, PAGED, type PagedName } from "./paginate.js";
import { plainRequest } from "./plain-request.js";
import type { Download, Serac } from "./serac.js";
import { checkUrlParts } from "./url-parts.js";

type Method = (request?: unknown, options?: CallOptions) => unknown;

export function seracOn(backend: Backend): Serac {
  const calls = new Calls();
  let closing: Promise<void> | undefined;

  /** The reply is of the kind that the endpoint gives, by the backend's promise. */
  const begin = <Reply>(call: Omit<Call, "signal">, options?: CallOptions): Promise<[Reply, Lease]> =>
    calls.begin(options?.signal, (signal) => backend.perform({ ...call, signal }) as Promise<Reply>);

  async function value<Reply>(name: OperationName, request: unknown, options?: CallOptions): Promise<Reply> {
    const [reply, lease] = await begin<Reply>(callOf(name, request), options);
    lease.end();
    return reply;
  }

  async function download(name: OperationName, request: unknown, options?: CallOptions): Promise<Download> {
    const [{ body, ...facts }, lease] = await begin<Content>(callOf(name, request), options);
    let isTaken = false;
    const take = (): AsyncIterable<Uint8Array> => {
      if (isTaken) refuse("a download can be read only once");
      isTaken = true;
      return lease.through(body);
    };
    return { ...facts, ...downloadOf(take, facts.contentType) };
  }

  async function* events(name: OperationName, request: unknown, options?: CallOptions): AsyncGenerator<unknown> {
    const [all, lease] = await begin<AsyncIterable<unknown>>(callOf(name, request), options);
    yield* lease.through(all);
  }

  async function* paginate(name: PagedName, request: unknown = {}, options?: CallOptions): AsyncGenerator<unknown> {
    if (!Object.hasOwn(PAGED, name))
      refuse(`${quote(name)} has no pages; these have: ${Object.keys(PAGED).join(", ")}`);
    const first = plainRequest(request);
    yield* itemsOf(name, (place) => value(name, { ...first, ...place }, options));
  }

  function close(): Promise<void> {
    if (closing) return closing;
    const idle = calls.close();
    return (closing = backend.close?.(idle) ?? idle);
  }

  const methodOf = (name: OperationName): Method => {
    const { gives }: Endpoint = ENDPOINTS[name];
    const perform = gives === "events" ? events : gives ? download : value;
    return (request = {}, options) => perform(name, request, options);
  };
  // The table has these keys and no others, and the type has a method for each of them.
  const methods = (Object.keys(ENDPOINTS) as OperationName[]).map((name) => [name, methodOf(name)]);
  return { ...Object.fromEntries(methods), paginate, close } as Serac;
}

/** It shares nothing with the caller's objects, which may change as soon as the method returns. */
function callOf(name: OperationName, given: unknown): Omit<Call, "signal"> {
  const { takes }: Endpoint = ENDPOINTS[name];
  const { body, ...described }: Record<string, unknown> = takes ? Object(given) : {};
  const request = plainRequest(takes ? described : given);
  checkUrlParts(name, request);
  if (!takes) return { name, request };
  const upload = uploadOf(body);
  if (takes === "bytes" && upload.blob.type) request.contentType ??= upload.blob.type;
  return { name, request, upload };
}

function uploadOf(body: unknown): Required<Upload> {
  if (typeof body !== "string" && !ArrayBuffer.isView(body) && !(body instanceof Blob)) {
    refuse('"body" must be a string, a Uint8Array or a Blob');
  }
  // A Blob copies the bytes of any view, whatever its type says of shared memory.
  const blob = body instanceof Blob ? body : new Blob([body as BlobPart]);
  return { size: blob.size, read: () => chunksOf(blob.stream()), blob };
}
