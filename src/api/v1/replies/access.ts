// The replies about keys and tokens.
import { z } from "zod";
import { grant } from "../requests/access.js";
import { component, count, flag, metadata, text, texts, time } from "./values.js";

const allowance = {
  grants: z.array(grant),
  labels: texts.optional(),
  filters: z.array(metadata).optional().describe("A row must pass each."),
  requestsPerSecond: count.optional(),
  expires: time.optional(),
};

const keyFacts = {
  id: text,
  name: text,
  ...allowance,
  created: time,
  revoked: time.optional(),
  sealed: flag.describe("Whether its secret lies in the store under a master key."),
};

const callerFacts = {
  keyId: text.optional().describe("Absent on a server without keys."),
  keyName: text.optional(),
  tokenId: text.optional(),
  subject: text.optional(),
  ...allowance,
};

const secrets = {
  apiKey: text.describe("For `Authorization: Bearer`. No later call shows it again."),
  credentials: component("AwsCredentials", { accessKeyId: text, secretAccessKey: text, sessionToken: text.optional() }),
};

const key = component("KeyDescription", keyFacts);

export const ACCESS_REPLIES = {
  createKey: component("NewKey", { ...keyFacts, ...secrets }),
  listKeys: component("KeyList", { keys: z.array(key) }),
  revokeKey: key,
  createToken: component("NewToken", { ...callerFacts, ...secrets }),
  whoAmI: component("CallerDescription", callerFacts),
};
