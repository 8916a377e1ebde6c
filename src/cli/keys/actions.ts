import { parseBearer } from "../../access/credentials.js";
import { describeGrant } from "../../access/grants.js";
import { stringifyJson } from "../../base/json.js";
import type { Serac } from "../../client/serac.js";
import type { KeyDescription } from "../../engine/access-operations.js";
import { audited } from "../audited.js";
import { connected } from "../connect.js";
import { printJson } from "../print-json.js";
import { Reporter } from "../reporter.js";
import { type Column, formatTable } from "../table.js";
import { printable } from "../terminal-text.js";
import type { CreateFlags, KeyFlags, ListFlags } from "./commands.js";
import { scopeOf } from "./flags.js";

export async function create(name: string, flags: CreateFlags): Promise<void> {
  const { grant: grants, rate: requestsPerSecond, expires } = flags;
  const key = await change(flags, "createKey", (serac) =>
    serac.createKey({ name, grants, ...scopeOf(flags), requestsPerSecond, expires }),
  );
  if (flags.json) return printJson(key);
  // Only these lines go to stdout, so that it can be saved as a file of variables.
  const reporter = new Reporter();
  reporter.notice(`Made the key ${name} (${allowanceOf(key)}). Its secret is shown only now, in two forms:`);
  const { accessKeyId, secretAccessKey } = key.credentials;
  process.stdout.write(
    `SERAC_API_KEY=${key.apiKey}\nAWS_ACCESS_KEY_ID=${accessKeyId}\nAWS_SECRET_ACCESS_KEY=${secretAccessKey}\n`,
  );
  if (!key.sealed) reporter.notice("Whoever can read the store can read this secret; SERAC_MASTER_KEY would seal it.");
}

export async function list(flags: ListFlags): Promise<void> {
  const { keys: all } = await connected(flags, (serac) => serac.listKeys());
  const keys = all.filter(({ revoked }) => flags.all || revoked === undefined);
  if (flags.json) return printJson({ keys });
  if (keys.length === 0) {
    const why = all.length > 0 ? "Every key is revoked, so the servers let nobody in" : "There are no keys";
    return void process.stdout.write(`${why}; "serac key create" makes one.\n`);
  }
  const column = (heading: string, cellOf: (key: KeyDescription) => string): Column => ({
    heading,
    cells: keys.map(cellOf),
  });
  const columns = [
    column("name", ({ name }) => name),
    column("id", ({ id }) => id),
    column("created", ({ created }) => created.slice(0, "2030-01-01".length)),
    column("state", stateOf),
    { ...column("allows", allowanceOf), comfortableWidth: 30 },
  ];
  process.stdout.write(formatTable(columns, process.stdout.columns || Infinity).text);
}

export async function revoke(idOrName: string, flags: KeyFlags): Promise<void> {
  // Who has found a leaked key will paste it whole. Its secret is kept out of the URL.
  const key = await change(flags, "revokeKey", (serac) =>
    serac.revokeKey({ key: parseBearer(idOrName)?.accessKeyId ?? idOrName }),
  );
  if (flags.json) printJson(key);
  else
    process.stdout.write(`The key ${printable(key.name)} (${printable(key.id)}) is revoked, and so are its tokens.\n`);
}

/** A server keeps its own record. */
function change<Key extends KeyDescription>(
  flags: KeyFlags,
  operation: string,
  work: (serac: Serac) => Promise<Key>,
): Promise<Key> {
  const run = (): Promise<Key> => connected(flags, work);
  return flags.endpoint === undefined ? audited(flags, operation, run, (key) => key?.id) : run();
}

function stateOf({ revoked, expires }: KeyDescription): string {
  if (revoked !== undefined) return "revoked";
  if (expires === undefined) return "active";
  return Date.parse(expires) <= Date.now() ? "expired" : `until ${expires.replace(/:\d\d\.\d+Z$/, "Z")}`;
}

function allowanceOf({ grants, labels, filters = [], requestsPerSecond }: KeyDescription): string {
  return [
    grants.map(describeGrant).join(", ") || "no grants",
    ...(labels ? [labels.length > 0 ? `labels ${labels.join(", ")}` : "nothing with a label"] : []),
    ...filters.map((filter) => `filter ${stringifyJson(filter)}`),
    ...(requestsPerSecond === undefined ? [] : [`${requestsPerSecond} requests a second`]),
  ].join("; ");
}
