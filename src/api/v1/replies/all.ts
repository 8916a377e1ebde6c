// The schema of each reply that is JSON, held by the compiler to the reply's type.
import { z } from "zod";
import type { JsonObject } from "../../../base/json.js";
import type { None, ReplyOf } from "../../../contract/api.js";
import type { ENDPOINTS, OperationName } from "../../../contract/endpoints.js";
import type { AnswerEvent } from "../../../engine/rag-operations.js";
import { ERROR_CODES, type ErrorReply } from "../errors.js";
import { ACCESS_REPLIES } from "./access.js";
import { INDEX_REPLIES } from "./indexes.js";
import { MAINTENANCE_REPLIES } from "./maintenance.js";
import { OBJECT_REPLIES } from "./objects.js";
import { type answerEvent, RAG_REPLIES } from "./rag.js";
import { READ_REPLIES } from "./reads.js";
import { stats } from "./stats.js";
import { TABLE_REPLIES } from "./tables.js";
import { component, text } from "./values.js";

type GivesJson = {
  [Name in OperationName]: (typeof ENDPOINTS)[Name] extends { gives: string } | { status: 204 } ? never : Name;
}[OperationName];

const SCHEMAS = {
  ...READ_REPLIES,
  ...RAG_REPLIES,
  ...INDEX_REPLIES,
  ...OBJECT_REPLIES,
  ...TABLE_REPLIES,
  ...MAINTENANCE_REPLIES,
  ...ACCESS_REPLIES,
  stats,
} satisfies Record<GivesJson, z.ZodType>;

export const REPLIES: Partial<Record<OperationName, z.ZodType>> = SCHEMAS;

export const errorReply = component("ErrorReply", {
  error: z.object({ code: z.enum([...ERROR_CODES, "forbidden", "internal"]), message: text }),
});

/** With no `readonly`, and with each optional property required and perhaps undefined, so that a missing one shows. */
type Spelt<Type> = Type extends readonly (infer Item)[]
  ? Spelt<Item>[]
  : Type extends object
    ? JsonObject extends Type
      ? string extends keyof Type
        ? Type
        : SpeltProperties<Type>
      : SpeltProperties<Type>
    : Type;
type SpeltProperties<Type> = { [Name in keyof Required<Type> & string]: Spelt<Type[Name]> };

type IsSame<A, B> = [A, B] extends [B, A] ? true : false;
type UnlessSame<Name, Schema, Type> = IsSame<Spelt<z.output<Schema>>, Spelt<Type>> extends true ? never : Name;

/** Fails to compile, with the operation's name, if a reply's type and its schema differ in any property. */
export type MatchesReplies = None<
  | { [Name in GivesJson]: UnlessSame<Name, (typeof SCHEMAS)[Name], ReplyOf<Name>> }[GivesJson]
  | UnlessSame<"streamAnswer", typeof answerEvent, AnswerEvent>
  | UnlessSame<"error", typeof errorReply, Pick<ErrorReply, "error">>
>;
