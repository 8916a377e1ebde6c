import type { z } from "zod";
import type { Lakehouse } from "../../../engine/lakehouse/lakehouse.js";

/** One route of `/v1` on tables. The server and the command line both go by it, so it loads nothing of the engine. */
export interface Operation<Request extends object, Reply> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** Below `/v1`. Each `:name` is a property of the request; the others make up the body. */
  readonly path: string;
  /** Of a success; 200 by default. */
  readonly status?: number;
  readonly body: { readonly [Name in keyof Request]?: z.ZodType<Request[Name]> };
  /** A property of the reply, by which Serac is told from another server. A 204 has none. */
  readonly hallmark?: string;
  /** Whether a command may run it on a folder that holds no store yet. */
  readonly mayCreateStore?: boolean;
  run(lakehouse: Lakehouse, request: Request): Promise<Reply>;
}

export type AnyOperation = Omit<Operation<never, unknown>, "body"> & {
  readonly body: Readonly<Record<string, z.ZodType>>;
};

/** `:table` is a namespace and a name, joined by dots. */
export const TABLE_PATH = "/tables/:bucket/:table";
