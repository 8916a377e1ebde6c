import type { IncomingMessage, ServerResponse } from "node:http";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { requestIdOf } from "../request-id.js";
import { discardBody, ResponseStream, roomForDownload, streamBody } from "../streaming.js";
import type { Answer } from "./operation.js";
import { fail } from "./s3-error.js";
import { XML_DECLARATION } from "./write-xml.js";

/** botocore gives up after 60 seconds of silence. */
const HEARTBEAT_MS = 20_000;

/** The HTTP side of one S3 request. */
export class Responder {
  readonly requestId: string;
  private download: ResponseStream | undefined;
  private stopHeartbeat = (): void => {};

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {
    this.requestId = requestIdOf(request);
    response.setHeader("x-amz-request-id", this.requestId);
    // A stored page or picture is someone's data, and must not act with this server's origin.
    response.setHeader("content-security-policy", "sandbox");
    response.setHeader("x-content-type-options", "nosniff");
  }

  /** The client has left. */
  get isAbandoned(): boolean {
    return this.response.destroyed;
  }

  /** The status has gone out. */
  get hasBegun(): boolean {
    return this.response.headersSent;
  }

  async *requestBody(): AsyncGenerator<Buffer> {
    const { request, response } = this;
    // Node has already refused any other expectation.
    if (request.headers.expect !== undefined && request.httpVersion === "1.1") response.writeContinue();
    try {
      yield* streamBody(request);
    } catch (error) {
      fail(request.destroyed ? "IncompleteBody" : "RequestTimeout", messageOf(error));
    }
  }

  /** As S3 does during a long copy: status 200, then spaces, then the result or an error, which SDKs look for. */
  keepClientWaiting(clock: Clock): void {
    this.stopHeartbeat = clock.schedule(HEARTBEAT_MS, () => {
      if (this.isAbandoned) return;
      if (this.hasBegun) this.response.write(" ");
      else this.response.writeHead(200, { "content-type": "application/xml" }).write(XML_DECLARATION);
      this.keepClientWaiting(clock);
    });
  }

  /** If the content fails, this throws, and the error's answer is to be sent next. */
  async send(answer: Answer): Promise<void> {
    const { request, response } = this;
    this.stopHeartbeat();
    if (this.download) return this.download.break();
    if (this.hasBegun) return void response.end(answer.xml);
    if (answer.content) return this.sendContent(answer, answer.content);

    const body = Buffer.from(answer.xml === undefined ? "" : XML_DECLARATION + answer.xml);
    if (answer.xml !== undefined) response.setHeader("content-type", "application/xml");
    this.writeHead({ contentLength: body.length, ...answer });
    if (request.complete) return void response.end(body);
    // The answer goes out at once, but a client that sends all before it reads must not find the connection closed.
    if (body.length > 0 && request.method !== "HEAD") response.write(body);
    else response.flushHeaders();
    await discardBody(request);
    response.end();
  }

  /** The head waits for the first bytes, so that a body that cannot be read at all gets a proper error. */
  private async sendContent(answer: Answer, content: AsyncIterable<Uint8Array>): Promise<void> {
    const begin = (): ResponseStream => {
      this.writeHead(answer);
      return new ResponseStream(this.response);
    };
    await roomForDownload(this.request, answer.contentLength ?? 0);
    for await (const piece of content) await (this.download ??= begin()).write(piece);
    (this.download ?? begin()).end();
  }

  private writeHead({ status = 200, headers = {}, contentLength = 0 }: Answer): void {
    for (const [name, value] of Object.entries(headers)) if (value !== undefined) this.response.setHeader(name, value);
    // Last, because Node re-encodes a Content-Disposition that follows it.
    if (status !== 204 && status !== 304) this.response.setHeader("content-length", contentLength);
    this.response.writeHead(status);
  }
}
