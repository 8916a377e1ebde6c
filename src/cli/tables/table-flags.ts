import { type Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../base/errors.js";
import type { TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { parseTableName } from "../../tables/catalog/names.js";
import { addEndpointFlags, type IndexFlags } from "../flags.js";

export type TableFlags = Omit<IndexFlags, "index"> & { readonly json?: boolean };

/** For a command that works on one table, through a server or on the store itself. Its first argument is the table. */
export function addTableFlags(command: Command): Command {
  return addEndpointFlags(
    command.argument("<table>", "<bucket>/<namespace>.<name>, such as lake/shop.orders", parseTable),
  );
}

function parseTable(text: string): TableRequest {
  const slash = text.indexOf("/");
  if (slash < 1) throw new InvalidArgumentError("Give a bucket, a namespace and a name, such as lake/shop.orders.");
  const [bucket, table] = [text.slice(0, slash), text.slice(slash + 1)];
  try {
    parseTableName(bucket, table);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error).replace(/^table/, "Table")}.`);
  }
  return { bucket, table };
}
