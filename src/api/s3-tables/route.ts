import type { Operation } from "../aws-json/operation.js";

type Method = "GET" | "PUT" | "POST" | "DELETE";

/** An operation's place, as in AWS's model. The path's parameters and the query count among its members. */
export type Route = readonly [method: Method, path: string, status: number, operation: Operation];

export const BUCKET = "/buckets/:tableBucketARN";
export const TABLE = "/tables/:tableBucketARN/:namespace/:name";
