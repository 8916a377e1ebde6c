// An HTTP client that costs a small part of what a server does: it sends bytes that were built beforehand.
import { once } from "node:events";
import { connect, type Socket } from "node:net";

const BUFFER_BYTES = 64 * 1024;
const CONTENT_LENGTH = /\r\ncontent-length: (\d+)/i;

/** One kept-alive connection, with one request under way at most. */
export class Connection {
  private readonly socket: Socket;
  private readonly buffer = Buffer.alloc(BUFFER_BYTES);
  private received = "";
  private waiter: { resolve(body: string): void; reject(error: Error): void } | undefined;

  static async open(url: string): Promise<Connection> {
    const connection = new Connection(new URL(url));
    await once(connection.socket, "connect");
    return connection;
  }

  private constructor({ hostname: host, port }: URL) {
    const onread = { buffer: this.buffer, callback: (length: number) => (this.receive(length), true) };
    this.socket = connect({ host, port: Number(port), noDelay: true, onread });
    this.socket.on("error", (error) => this.waiter?.reject(error));
    this.socket.on("close", () => this.waiter?.reject(new Error("the server closed the connection")));
  }

  /** Gives the reply's body, one character for each byte. Any status but 200 is a failure. */
  send(request: Buffer): Promise<string> {
    return new Promise((resolve, reject) => {
      this.waiter = { resolve, reject };
      this.socket.write(request);
    });
  }

  close(): void {
    this.socket.destroy();
  }

  private receive(length: number): void {
    const reply = (this.received += this.buffer.toString("latin1", 0, length));
    const headEnd = reply.indexOf("\r\n\r\n");
    if (headEnd < 0) return;
    const body = reply.slice(headEnd + 4);
    const expected = Number(CONTENT_LENGTH.exec(reply)?.[1]);
    if (body.length < expected) return;
    this.received = "";
    if (reply.startsWith("HTTP/1.1 200 ") && body.length === expected) this.waiter?.resolve(body);
    else this.waiter?.reject(new Error(`the server answered: ${reply}`));
  }
}
