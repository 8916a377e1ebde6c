import type { ActionOf } from "../../access/actions.js";
import type { Operation } from "../aws-json/operation.js";

type Method = "GET" | "PUT" | "POST" | "DELETE";
type Unprefixed<Action> = Action extends `s3tables:${infer Name}` ? Name : never;

/** Each needs the action of its name, on what its URL names. Any key may list the buckets, and sees its own. */
export type OperationName = Unprefixed<ActionOf<"s3tables">> | "ListTableBuckets";

/** An operation's place, as in AWS's model. The path's parameters and the query count among its members. */
export type Route = readonly [name: OperationName, method: Method, path: string, status: number, operation: Operation];

export const BUCKET = "/buckets/:tableBucketARN";
export const TABLE = "/tables/:tableBucketARN/:namespace/:name";
