import { quote } from "../../base/errors.js";
import type { LifecycleFilter, LifecycleRule } from "../../objects/records.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { xmlPayload } from "./payload.js";
import { malformed, type XmlElement } from "./read-xml.js";
import { fail } from "./s3-error.js";
import { tagElements, tagsOf } from "./tagging.js";
import { isoTime, writeXml, type XmlContent } from "./write-xml.js";

const LIFECYCLE = { on: "bucket", subresource: "lifecycle" } as const;
const PREDICATES = ["Prefix", "Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan"];
/** Transitions are not among them: there is one class of storage. */
const ACTIONS = ["Expiration", "NoncurrentVersionExpiration", "AbortIncompleteMultipartUpload"];

export const lifecycleOperations: Operation[] = [
  {
    ...LIFECYCLE,
    name: "GetBucketLifecycleConfiguration",
    action: "s3:GetLifecycleConfiguration",
    method: "GET",
    async run({ objects, bucket }: Call): Promise<Answer> {
      const { lifecycle } = await objects.buckets.get(bucket);
      if (lifecycle.length === 0)
        fail("NoSuchLifecycleConfiguration", `bucket ${quote(bucket)} has no lifecycle rules`);
      return { xml: writeXml("LifecycleConfiguration", { Rule: lifecycle.map(ruleElements) }) };
    },
  },
  {
    ...LIFECYCLE,
    name: "PutBucketLifecycleConfiguration",
    action: "s3:PutLifecycleConfiguration",
    method: "PUT",
    // It bears only on transitions.
    headers: ["x-amz-transition-default-minimum-object-size"],
    async run(call: Call): Promise<Answer> {
      const given = (await xmlPayload(call, "LifecycleConfiguration")).only("Rule");
      if (given.children.length === 0) given.missing("Rule");
      await call.objects.buckets.setLifecycle(call.bucket, given.children.map(readRule));
      return {};
    },
  },
  {
    ...LIFECYCLE,
    name: "DeleteBucketLifecycle",
    action: "s3:PutLifecycleConfiguration",
    method: "DELETE",
    run: ({ objects, bucket }) => objects.buckets.setLifecycle(bucket, []).then(() => NO_CONTENT),
  },
];

function readRule(rule: XmlElement): LifecycleRule {
  rule.only("ID", "Status", "Prefix", "Filter", ...ACTIONS);
  const expiration = rule.child("Expiration")?.only("Days", "Date", "ExpiredObjectDeleteMarker");
  const noncurrent = rule.child("NoncurrentVersionExpiration")?.only("NoncurrentDays", "NewerNoncurrentVersions");
  const abort = rule.child("AbortIncompleteMultipartUpload")?.only("DaysAfterInitiation");
  const days = expiration?.integer("Days");
  const dateMs = expiration?.time("Date");
  return {
    id: rule.string("ID"),
    enabled: (rule.choice("Status", ["Enabled", "Disabled"]) ?? rule.missing("Status")) === "Enabled",
    filter: readFilter(rule),
    expiration: expiration && {
      days,
      dateMs,
      // Some tools send "false" beside the days or the date.
      expiredDeleteMarkers:
        expiration.flag("ExpiredObjectDeleteMarker") || ((days ?? dateMs) === undefined ? false : undefined),
    },
    noncurrentExpiration: noncurrent && {
      days: noncurrent.integer("NoncurrentDays"),
      newerVersions: noncurrent.integer("NewerNoncurrentVersions"),
    },
    abortUploadsAfterDays: abort && (abort.integer("DaysAfterInitiation") ?? abort.missing("DaysAfterInitiation")),
  };
}

function readFilter(rule: XmlElement): LifecycleFilter {
  const filter = rule.child("Filter")?.only("And", ...PREDICATES);
  // The older form has only a prefix. A rule with neither is not taken to mean every object.
  if (!filter) return { prefix: rule.string("Prefix") ?? rule.missing("Filter") };
  if (rule.child("Prefix")) malformed("a Rule has both Prefix and Filter");
  if (filter.children.length > 1) malformed("a Filter takes one condition; put several inside And");
  const all = filter.child("And")?.only(...PREDICATES) ?? filter;
  const tags = tagsOf(all);
  return {
    prefix: all.string("Prefix"),
    tags: tags.length > 0 ? tags : undefined,
    sizeGreaterThan: all.integer("ObjectSizeGreaterThan"),
    sizeLessThan: all.integer("ObjectSizeLessThan"),
  };
}

function ruleElements(rule: LifecycleRule): XmlContent {
  const { expiration, noncurrentExpiration: noncurrent, abortUploadsAfterDays: abortDays } = rule;
  return {
    ID: rule.id,
    Filter: filterElements(rule.filter),
    Status: rule.enabled ? "Enabled" : "Disabled",
    Expiration: expiration && {
      Days: expiration.days,
      Date: expiration.dateMs === undefined ? undefined : isoTime(expiration.dateMs),
      ExpiredObjectDeleteMarker: expiration.expiredDeleteMarkers,
    },
    NoncurrentVersionExpiration: noncurrent && {
      NoncurrentDays: noncurrent.days,
      NewerNoncurrentVersions: noncurrent.newerVersions,
    },
    AbortIncompleteMultipartUpload: abortDays === undefined ? undefined : { DaysAfterInitiation: abortDays },
  };
}

function filterElements({ prefix, tags = [], sizeGreaterThan, sizeLessThan }: LifecycleFilter): XmlContent {
  const all = {
    Prefix: prefix,
    Tag: tagElements(tags),
    ObjectSizeGreaterThan: sizeGreaterThan,
    ObjectSizeLessThan: sizeLessThan,
  };
  const conditions = Object.values(all).flatMap<unknown>((value) => value ?? []);
  return conditions.length > 1 ? { And: all } : all;
}
