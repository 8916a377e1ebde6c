// The types that both entries export. `RequestOf` and `ReplyOf` reach all the others.
export type { ErrorCode } from "../base/errors.js";
export type { Json } from "../base/json.js";
export type { EndUser } from "../engine/access-operations.js";
export type {
  CreateIndexRequest,
  QueryHit,
  QueryReply,
  QueryRequest,
  StatusReply,
  UpsertRow,
} from "../engine/operations.js";
export type {
  AnswerEvent,
  AnswerReply,
  AnswerRequest,
  CallOptions,
  RetrieveReply,
  RetrieveRequest,
  Turn,
} from "../engine/rag-operations.js";
export type { Citation, Passage } from "../rag/passage.js";
export type { IndexName } from "../vectors/root.js";
export type { Metadata } from "../vectors/row.js";
export type { Download, ReplyOf, RequestOf, Serac } from "./serac.js";
