// A server without keys trusts whoever reaches it, so only this machine's own programs may.
import type { IncomingHttpHeaders } from "node:http";
import { isIPv4 } from "node:net";
import { quote, refuse } from "../base/errors.js";
import { Refusal } from "./refusal.js";

const HOST_HEADER = /^(?:\[(::1)\]|([a-z0-9.-]+))(?::\d{1,5})?$/;

export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
}

export function addressToListenOn(host: string, hasKeys: boolean): string {
  const subject = `cannot listen on ${quote(host)}`;
  if (!hasKeys && !isLoopback(host)) {
    refuse(
      `${subject}: the store has no keys, so Serac serves this machine only; make one with "serac key create", or use 127.0.0.1 or ::1`,
    );
  }
  // Node would take it for every address.
  if (host === "") refuse(`${subject}: give an address, such as 127.0.0.1`);
  return host === "localhost" ? "127.0.0.1" : host;
}

/**
 * A web page can reach loopback through its visitor's browser: directly, which `Origin` gives away, or by pointing its
 * own name at 127.0.0.1, which `Host` does. Any port may stand in `Host`, since a tunnel changes it.
 */
export function foreignRefusalOf({ host = "", origin }: IncomingHttpHeaders, protocol: string): Refusal | undefined {
  const authority = host.toLowerCase();
  const [, ipv6, name] = HOST_HEADER.exec(authority) ?? [];
  if (!isLoopback(ipv6 ?? name ?? "")) {
    return new Refusal(403, `the Host header ${quote(host)} is not this machine; connect to 127.0.0.1 or localhost`);
  }
  if (origin !== undefined && origin.toLowerCase() !== `${protocol}://${authority}`) {
    return new Refusal(403, `pages from ${quote(origin)} may not call this server; call it from a program instead`);
  }
  return undefined;
}
