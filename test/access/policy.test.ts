import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parsePolicy } from "../../src/access/parse-policy.js";
import { type Act, findStatement } from "../../src/access/policy.js";
import { compileWildcard } from "../../src/access/wildcard.js";

const [ANN, BOB] = ["SKAAAAAAAAAAAAAAAAAA", "SKBBBBBBBBBBBBBBBBBB"];
const DOCS = { service: "s3", bucket: "docs" } as const;
const DENY = { Effect: "Deny", Principal: "*", Action: "s3:GetObject", Resource: "arn:aws:s3:::docs/*" };
const READ: Act = { keyId: ANN, action: "s3:GetObject", resource: "docs/a" };
const parse = (changes: object) => parsePolicy(JSON.stringify({ Statement: { ...DENY, ...changes } }), DOCS);

function applies(changes: { Effect?: "Allow" } & Record<string, unknown>, act: Partial<Act> = {}) {
  return findStatement(parse(changes), changes.Effect ?? "Deny", { ...READ, ...act }) !== undefined;
}

describe("a wildcard", () => {
  const textOf = (characters: string) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 7 });

  test("matches as a regular expression does, and is right about what begins with a prefix", () => {
    const property = fc.property(textOf("ab%_\\😀**?"), textOf("aab%_\\😀"), textOf("ab"), (pattern, prefix, rest) => {
      const source = pattern.replaceAll("\\", "\\\\").replaceAll("*", ".*").replaceAll("?", ".");
      const isMatch = new RegExp(`^${source}$`, "su").test(prefix + rest);
      const wildcard = compileWildcard(pattern);
      expect(wildcard.matches(prefix + rest)).toBe(isMatch);
      expect(isMatch ? wildcard.matchesSome(prefix) : !wildcard.matchesAll(prefix)).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });

  test("does not backtrack", () => {
    expect(compileWildcard(`${"*a".repeat(500)}*b*`).matches("a".repeat(1024))).toBe(false);
  });
});

describe("a statement", () => {
  test("names keys by id or ARN, and the account is every key only to a Deny", () => {
    const about = (AWS: unknown, more = {}) =>
      [ANN, BOB].map((keyId) => applies({ Principal: { AWS }, ...more }, { keyId }));
    expect(about(ANN)).toEqual([true, false]);
    expect(about([`arn:aws:iam::000000000000:user/${BOB}`])).toEqual([false, true]);
    expect(about("arn:aws:iam::000000000000:root")).toEqual([true, true]);
    expect(about("000000000000", { Effect: "Allow" })).toEqual([false, false]);
    expect(about(undefined, { Principal: undefined, NotPrincipal: { AWS: [ANN, "000000000000"] } })).toEqual([
      false,
      true,
    ]);
  });

  test("takes actions in any case, keys in their own, and the negated elements", () => {
    expect([applies({ Action: "S3:getobject" }), applies({ Resource: "arn:aws:s3:::docs/A" })]).toEqual([true, false]);
    const butReads = { Action: undefined, NotAction: "s3:Get*" };
    expect([applies(butReads), applies(butReads, { action: "s3:PutObject" })]).toEqual([false, true]);
    const butA = { Resource: undefined, NotResource: "arn:aws:s3:::docs/a" };
    expect([applies(butA), applies(butA, { resource: "docs/b" })]).toEqual([false, true]);
  });

  test.each([
    [{ Bool: { "aws:SecureTransport": "false" } }, [true, false, false]],
    [{ BoolIfExists: { "AWS:securetransport": [true] } }, [false, true, true]],
    [{ IpAddress: { "aws:SourceIp": "10.1.0.0/16" } }, [true, false, false]],
    [{ IpAddress: { "aws:SourceIp": "::/0" } }, [false, false, true]],
    [{ NotIpAddress: { "aws:SourceIp": ["10.2.0.1", "2001:DB8::/32"] } }, [true, false, false]],
    [{ IpAddress: { "aws:SourceIp": "0.0.0.0/0" }, Bool: { "aws:SecureTransport": "True" } }, [false, true, false]],
  ])(
    "with the condition %j applies to the connections %j, and only as a Deny to an unknown one",
    (Condition, expected) => {
      const connections = [
        { address: "10.1.2.3", isSecure: false },
        { address: "::ffff:10.2.0.1", isSecure: true },
        { address: "2001:db8::1", isSecure: true },
      ];
      expect(connections.map((connection) => applies({ Condition }, { connection }))).toEqual(expected);
      expect([applies({ Condition }), applies({ Condition, Effect: "Allow" })]).toEqual([true, false]);
    },
  );

  test.each([
    ["Allow", "Resource", "docs/in/*", "all", true],
    ["Allow", "Resource", "docs/in/*.txt", "all", false],
    ["Allow", "Resource", "docs/in/*.txt", "some", true],
    ["Deny", "Resource", "docs/in/*.txt", "all", true],
    ["Deny", "Resource", "docs/in/*.txt", "some", false],
    ["Deny", "Resource", "docs/out/*", "all", false],
    ["Allow", "NotResource", "docs/in/x", "all", false],
    ["Allow", "NotResource", "docs/out/*", "all", true],
    ["Deny", "NotResource", "docs/in/x", "all", true],
    ["Deny", "NotResource", "docs/in/x", "some", false],
    ["Deny", "NotResource", "docs/*", "all", false],
  ] as const)(
    "%s with %s %s, asked about %s below docs/in/, applies: %s",
    (Effect, element, name, extent, expected) => {
      const policy = parse({ Effect, Resource: undefined, [element]: `arn:aws:s3:::${name}` });
      expect(findStatement(policy, Effect, { ...READ, resource: "docs/in/", extent }) !== undefined).toBe(expected);
    },
  );

  test.each([
    [{ Condition: {}, Sid: "Tls" }, 'as "Condition" in statement "Tls"'],
    [{ Condition: { Bool: {} } }, 'as "Bool"'],
    [{ Condition: { StringLike: { "s3:prefix": "a/*" } } }, '"StringLike" on "s3:prefix"'],
    [{ Condition: { Bool: { "aws:SecureTransport": "false", "aws:ViaAWSService": "false" } } }, "aws:ViaAWSService"],
    [{ Condition: { Bool: { "aws:SecureTransport": "no" } } }, 'the value "no"'],
    [{ Condition: { NotIpAddress: { "aws:SourceIp": [] } } }, "no value"],
    [{ Condition: { IpAddress: { "aws:SourceIp": "10.0.0.0/33" } } }, 'the value "10.0.0.0/33"'],
    [{ Condition: { IpAddress: { "aws:SourceIp": "10.0.0.0/" } } }, 'the value "10.0.0.0/"'],
    [{ Condition: { IpAddress: { "aws:SourceIp": "example.com" } } }, 'the value "example.com"'],
    [{ Resources: "*" }, 'unknown element "Resources"'],
    [{ Action: "s3:GetObjects" }, 'the action "s3:GetObjects"'],
    [{ Action: "s3vectors:*" }, 'the action "s3vectors:*"'],
    [{ Action: [] }, 'list of strings as "Action"'],
    [{ NotAction: "*" }, 'both "Action" and "NotAction"'],
    [{ Principal: undefined }, '"Principal"'],
    [{ Principal: { Service: "bedrock.amazonaws.com" } }, 'kind "Service"'],
    [{ Principal: { AWS: "arn:aws:iam::123456789012:role/app" } }, "which is no key"],
    [{ Principal: { AWS: "arn:aws:iam::000000000000:user/ann" } }, "which is no key"],
    [{ Effect: "Allow", Principal: undefined, NotPrincipal: { AWS: ANN } }, '"NotPrincipal" with "Allow"'],
    [{ Resource: "arn:aws:s3:::other/*" }, "not within arn:aws:s3:::docs"],
    [{ Resource: "arn:aws:s3:::docs" }, "no action that applies"],
    [{ Resource: "arn:aws:s3:::docs/${aws:username}/*" }, "a variable"],
    [{ Resource: `arn:aws:s3:::docs/*${"a?".repeat(200)}*` }, "256 characters"],
  ])("%j is refused", (changes, cause) => {
    expect(() => parse(changes)).toThrow(
      expect.objectContaining({ code: "invalid", message: expect.stringContaining(cause) }),
    );
  });
});
