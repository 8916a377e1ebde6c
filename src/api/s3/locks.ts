import { quote } from "../../base/errors.js";
import type { LockConfiguration, ObjectVersion, Retention } from "../../objects/records.js";
import type { Bypass } from "../../objects/requests.js";
import { LOCK_MODES, versionHeader, versionNameIn } from "./object-headers.js";
import type { Answer, Call, Operation } from "./operation.js";
import { xmlPayload } from "./payload.js";
import type { XmlElement } from "./read-xml.js";
import { flagIn, type S3Request } from "./request.js";
import { fail } from "./s3-error.js";
import { isoTime, writeXml } from "./write-xml.js";

export const BYPASS_HEADER = "x-amz-bypass-governance-retention";
const CONFIGURATION = { on: "bucket", subresource: "object-lock" } as const;
const LEGAL_HOLD = { on: "object", subresource: "legal-hold", parameters: ["versionId"] } as const;
const RETENTION = { on: "object", subresource: "retention", parameters: ["versionId"] } as const;

export function bypassIn({ headers }: S3Request): Bypass {
  return { bypassGovernance: flagIn(headers, BYPASS_HEADER) };
}

export const lockOperations: Operation[] = [
  {
    ...CONFIGURATION,
    name: "GetObjectLockConfiguration",
    action: "s3:GetBucketObjectLockConfiguration",
    method: "GET",
    async run({ objects, bucket }: Call): Promise<Answer> {
      const { lock } = await objects.buckets.get(bucket);
      if (!lock) fail("ObjectLockConfigurationNotFoundError", `bucket ${quote(bucket)} does not have Object Lock`);
      const given = lock.defaultRetention;
      const Rule = given && { DefaultRetention: { Mode: given.mode, Days: given.days, Years: given.years } };
      return { xml: writeXml("ObjectLockConfiguration", { ObjectLockEnabled: "Enabled", Rule }) };
    },
  },
  {
    ...CONFIGURATION,
    name: "PutObjectLockConfiguration",
    action: "s3:PutBucketObjectLockConfiguration",
    method: "PUT",
    headers: ["x-amz-bucket-object-lock-token"],
    async run(call: Call): Promise<Answer> {
      const lock = readConfiguration(await xmlPayload(call, "ObjectLockConfiguration"));
      await call.objects.buckets.setLock(call.bucket, lock);
      return {};
    },
  },
  {
    ...LEGAL_HOLD,
    name: "GetObjectLegalHold",
    action: "s3:GetObjectLegalHold",
    method: "GET",
    async run(call: Call): Promise<Answer> {
      return { xml: writeXml("LegalHold", { Status: (await lockOf(call, "legalHold")) ? "ON" : "OFF" }) };
    },
  },
  {
    ...LEGAL_HOLD,
    name: "PutObjectLegalHold",
    action: "s3:PutObjectLegalHold",
    method: "PUT",
    async run(call: Call): Promise<Answer> {
      const given = (await xmlPayload(call, "LegalHold")).only("Status");
      const status = given.choice("Status", ["ON", "OFF"]) ?? given.missing("Status");
      return { headers: versionHeader(await call.objects.setLegalHold(versionNameIn(call), status === "ON")) };
    },
  },
  {
    ...RETENTION,
    name: "GetObjectRetention",
    action: "s3:GetObjectRetention",
    method: "GET",
    async run(call: Call): Promise<Answer> {
      const { mode, untilMs } = await lockOf(call, "retention");
      return { xml: writeXml("Retention", { Mode: mode, RetainUntilDate: isoTime(untilMs) }) };
    },
  },
  {
    ...RETENTION,
    name: "PutObjectRetention",
    action: "s3:PutObjectRetention",
    method: "PUT",
    headers: [BYPASS_HEADER],
    async run(call: Call): Promise<Answer> {
      const retention = readRetention(await xmlPayload(call, "Retention"));
      return {
        headers: versionHeader(await call.objects.setRetention(versionNameIn(call), retention, bypassIn(call))),
      };
    },
  },
];

async function lockOf<Kind extends "legalHold" | "retention">(
  call: Call,
  kind: Kind,
): Promise<NonNullable<ObjectVersion[Kind]>> {
  const { bucket, version } = await call.objects.head(versionNameIn(call));
  const lock = version[kind];
  if (lock !== undefined) return lock;
  if (!bucket.lock) fail("InvalidRequest", `bucket ${quote(bucket.name)} does not have Object Lock`);
  const what = kind === "retention" ? kind : "legal hold";
  return fail("NoSuchObjectLockConfiguration", `object ${quote(call.key)} has no ${what}`);
}

function readConfiguration(given: XmlElement): LockConfiguration {
  given.only("ObjectLockEnabled", "Rule");
  if (!given.choice("ObjectLockEnabled", ["Enabled"])) given.missing("ObjectLockEnabled");
  const rule = given.child("Rule")?.only("DefaultRetention");
  if (!rule) return {};
  const retention = (rule.child("DefaultRetention") ?? rule.missing("DefaultRetention")).only("Mode", "Days", "Years");
  const mode = retention.choice("Mode", LOCK_MODES) ?? retention.missing("Mode");
  return { defaultRetention: { mode, days: retention.integer("Days"), years: retention.integer("Years") } };
}

/** An empty element removes the retention. */
function readRetention(given: XmlElement): Retention | undefined {
  if (given.only("Mode", "RetainUntilDate").children.length === 0) return undefined;
  return {
    mode: given.choice("Mode", LOCK_MODES) ?? given.missing("Mode"),
    untilMs: given.time("RetainUntilDate") ?? given.missing("RetainUntilDate"),
  };
}
