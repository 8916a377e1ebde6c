import type { Server, Socket } from "node:net";
import { Server as TlsServer } from "node:tls";

/** A request on a connection. */
export interface Occupant {
  /** Whether the server is at work for it, or it stands in a queue. Otherwise it is the client that has to act. */
  readonly isActive: boolean;
  close(): void;
}

/**
 * At the limit a new connection takes the place of the one that has been idle for longest. Node's own limit would turn
 * the new one away, so that silent connections could lock out everyone, and the health checks too.
 */
export class Connections {
  closedForRoom = 0;
  /** In the order of their last requests. */
  private readonly open = new Map<Socket, Set<Occupant>>();

  constructor(
    server: Server,
    readonly limit: number,
  ) {
    const isTls = server instanceof TlsServer;
    // Those that are still in their handshake are not seen here.
    if (isTls) server.maxConnections = 2 * limit;
    server.on(isTls ? "secureConnection" : "connection", (socket: Socket) => this.add(socket));
  }

  get count(): number {
    return this.open.size;
  }

  enter(socket: Socket, occupant: Occupant): void {
    const occupants = this.open.get(socket);
    if (!occupants) return occupant.close();
    this.open.delete(socket);
    this.open.set(socket, occupants.add(occupant));
  }

  leave(socket: Socket, occupant: Occupant): void {
    this.open.get(socket)?.delete(occupant);
  }

  private add(socket: Socket): void {
    const occupants = new Set<Occupant>();
    this.open.set(socket, occupants);
    socket.once("close", () => {
      this.open.delete(socket);
      // Node tells a pipelined response nothing of this.
      for (const occupant of occupants) occupant.close();
    });
    if (this.open.size > this.limit) this.makeRoom();
  }

  private makeRoom(): void {
    for (const [socket, occupants] of this.open) {
      if ([...occupants].some(({ isActive }) => isActive)) continue;
      this.closedForRoom++;
      this.open.delete(socket);
      return void socket.destroy();
    }
  }
}
