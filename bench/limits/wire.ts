// An HTTP client for thousands of connections that costs a small part of what a server does.
import { connect, type Socket } from "node:net";

export interface Outcome {
  /** 0 if there was no answer. */
  readonly status: number;
  readonly hasRetryAfter: boolean;
  /** Of a failure. */
  readonly text: string;
}

const ANSWER_TIMEOUT_MS = 60_000;
/** Well below the server's own, so that it never closes a connection just as a request sets out. */
const IDLE_TIMEOUT_MS = 30_000;
const CONTENT_LENGTH = /\r\ncontent-length: (\d+)/i;
const RETRY_AFTER = /\r\nretry-after: \d/i;

const buffer = Buffer.alloc(256 * 1024);

class Connection {
  /** When its request set out, or its last answer came. */
  sinceMs = 0;
  onOutcome: ((outcome: Outcome) => void) | undefined;
  readonly socket: Socket;
  private head = "";
  private outcome: Outcome | undefined;
  private missingBytes = 0;

  constructor(port: number) {
    const onread = { buffer, callback: (length: number) => (this.receive(length), true) };
    this.socket = connect({ host: "127.0.0.1", port, noDelay: true, onread });
    this.socket.on("error", ({ message }) => this.fail(message));
    this.socket.on("close", () => this.fail("the server closed the connection"));
  }

  fail(text: string): void {
    this.socket.destroy();
    this.settle({ status: 0, hasRetryAfter: false, text });
  }

  private receive(length: number): void {
    if (this.outcome) {
      this.missingBytes -= length;
    } else {
      const earlier = this.head.length;
      const head = (this.head += buffer.toString("latin1", 0, Math.min(length, 2048)));
      const end = head.indexOf("\r\n\r\n");
      if (end < 0) return;
      const status = Number(head.slice(9, 12));
      const isFailure = status >= 300;
      this.outcome = {
        status,
        hasRetryAfter: isFailure && RETRY_AFTER.test(head),
        text: isFailure ? head.slice(end + 4) : "",
      };
      this.missingBytes = Number(CONTENT_LENGTH.exec(head)?.[1] ?? 0) - (earlier + length - end - 4);
    }
    if (this.missingBytes <= 0) this.settle(this.outcome);
  }

  private settle(outcome: Outcome): void {
    const { onOutcome } = this;
    [this.onOutcome, this.outcome, this.head] = [undefined, undefined, ""];
    onOutcome?.(outcome);
  }
}

/** Gives each request a connection of its own, and opens as many as that takes. */
export class Wire {
  underWay = 0;
  private readonly all = new Set<Connection>();
  private readonly idle: Connection[] = [];
  private readonly sweeper = setInterval(() => this.sweep(), 1000);

  constructor(private readonly port: number) {}

  /** `request` is ASCII. */
  send(request: string, onOutcome: (outcome: Outcome) => void): void {
    const connection = this.take();
    this.underWay++;
    connection.sinceMs = performance.now();
    connection.onOutcome = (outcome) => {
      this.underWay--;
      connection.sinceMs = performance.now();
      this.idle.push(connection);
      onOutcome(outcome);
    };
    connection.socket.write(request, "latin1");
  }

  close(): void {
    clearInterval(this.sweeper);
    for (const { socket } of this.all) socket.destroy();
  }

  private take(): Connection {
    for (let spare; (spare = this.idle.pop());) if (!spare.socket.destroyed) return spare;
    const connection = new Connection(this.port);
    this.all.add(connection);
    return connection;
  }

  private sweep(): void {
    const nowMs = performance.now();
    for (const connection of this.all) {
      const limitMs = connection.onOutcome ? ANSWER_TIMEOUT_MS : IDLE_TIMEOUT_MS;
      if (nowMs - connection.sinceMs > limitMs) connection.fail(`no answer within ${limitMs / 1000} s`);
      if (connection.socket.destroyed) this.all.delete(connection);
    }
  }
}
