// The conditions of a policy that Serac enforces: those on the connection that a request came by.
import { BlockList, isIP } from "node:net";
import { quote } from "../base/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../base/json.js";
import type { Connection } from "./caller.js";
import type { Fail } from "./policy.js";

export type Condition = (connection: Connection) => boolean;

const ENFORCED =
  '; Serac enforces only "Bool" on "aws:SecureTransport", and "IpAddress" and "NotIpAddress" on "aws:SourceIp"';
const RANGE = /^([\da-f.:]+)(?:\/(\d{1,3}))?$/i;
/** How a socket that takes both families shows an IPv4 peer. */
const MAPPED = /^::ffff:(?=\d+\.)/i;
const FAMILIES = { 4: { name: "ipv4", bits: 32 }, 6: { name: "ipv6", bits: 128 } } as const;

/** As at AWS, every key must hold, and a key holds by any of its values. */
export function parseCondition(given: Json, fail: Fail): Condition {
  const conditions = entriesOf("Condition", given, fail).flatMap(([operator, keys]) =>
    entriesOf(operator, keys, fail).map(([key, value]) => conditionOf(operator, key, [value].flat(), fail)),
  );
  return (connection) => conditions.every((holds) => holds(connection));
}

function entriesOf(element: string, value: Json, fail: Fail): [string, Json][] {
  const entries = isJsonObject(value) ? Object.entries(value) : [];
  return entries.length > 0 ? entries : fail(`needs an object that is not empty as ${quote(element)}`);
}

function conditionOf(operator: string, key: string, values: readonly Json[], fail: Fail): Condition {
  const texts = values.map((value) => (typeof value === "string" ? value : stringifyJson(value)));
  const wrong = (text: string, form: string): never =>
    fail(`has the value ${quote(text)} for ${quote(key)}`, `; give ${form}`);
  if (texts.length === 0) fail(`has no value for ${quote(key)}`);
  // Every request has both keys, so "IfExists" changes nothing.
  const test = `${operator.replace(/IfExists$/, "")} ${key.toLowerCase()}`;
  if (test === "Bool aws:securetransport") {
    const wanted = texts.map((text) =>
      /^(?:true|false)$/i.test(text) ? text.toLowerCase() : wrong(text, "true or false"),
    );
    return ({ isSecure }) => wanted.includes(String(isSecure));
  }
  if (test !== "IpAddress aws:sourceip" && test !== "NotIpAddress aws:sourceip")
    fail(`has the condition ${quote(operator)} on ${quote(key)}`, ENFORCED);
  const includes = rangesOf(texts, (text) => wrong(text, "an address or a range, such as 10.0.0.0/8"));
  const isNegated = operator.startsWith("Not");
  return ({ address }) => includes(address) !== isNegated;
}

function rangesOf(texts: readonly string[], refuse: (text: string) => never): (address: string) => boolean {
  // In one list, "::/0" would hold every IPv4 address too.
  const lists = { ipv4: new BlockList(), ipv6: new BlockList() };
  for (const text of texts) {
    const [, address = "", length] = RANGE.exec(text) ?? [];
    const { name, bits } = familyOf(address);
    const prefixBits = Number(length ?? bits);
    if (isIP(address) === 0 || prefixBits > bits) refuse(text);
    lists[name].addSubnet(address, prefixBits, name);
  }
  return (peer) => {
    const address = peer.replace(MAPPED, "").replace(/%.*/, "");
    const { name } = familyOf(address);
    return lists[name].check(address, name);
  };
}

function familyOf(address: string): (typeof FAMILIES)[4 | 6] {
  return FAMILIES[address.includes(":") ? 6 : 4];
}
