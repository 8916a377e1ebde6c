// The requests about keys and tokens.
import { z } from "zod";
import { RIGHTS } from "../../../access/caller.js";
import { jsonObject, list, named, strict } from "../schemas.js";
import { type RequestShapes, text, texts, whole } from "./shape.js";

export const grant = named(
  "Grant",
  strict({
    right: z.enum(RIGHTS).describe("Each includes those before it."),
    bucket: text.describe("Without it, the whole server."),
    index: text.describe("Without it, the whole bucket."),
  }),
);

const scope = {
  labels: texts.describe("What has a security label is seen only with that label. An empty list leaves what has none."),
  filter: jsonObject.optional().describe("In S3 Vectors' filter language. Only the rows that pass it are seen."),
};

export const ACCESS_REQUESTS = {
  createKey: {
    name: z.string(),
    grants: list(grant),
    ...scope,
    requestsPerSecond: whole,
    expires: text.describe("An ISO time; never by default."),
  },
  listKeys: {},
  revokeKey: {},
  createToken: {
    grants: list(grant).optional().describe("By default the caller's."),
    ...scope,
    subject: text.describe("A name for the audit log."),
    seconds: whole.describe("How long it lasts: 900 by default, and 43,200 at most."),
  },
  whoAmI: {},
} satisfies Partial<RequestShapes>;
