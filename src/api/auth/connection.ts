import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Caller } from "../../access/caller.js";

/** What is worked out for a caller is kept by the identity of its object, and a connection seldom changes its caller. */
const latest = new WeakMap<Socket, { readonly from: Caller; readonly to: Caller }>();

/** The caller with what a policy's conditions ask about. No header counts, since a client could send any. */
export function onConnection(caller: Caller, socket: Socket): Caller {
  const known = latest.get(socket);
  if (known?.from === caller) return known.to;
  const { remoteAddress: address } = socket;
  if (caller.keyId === undefined || address === undefined) return caller;
  const to = { ...caller, connection: { address, isSecure: socket instanceof TLSSocket } };
  latest.set(socket, { from: caller, to });
  return to;
}
